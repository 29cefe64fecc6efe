import type { Family } from '../verdict.js';
import { aborts } from './aborts.js';
import { appErrors } from './app-errors.js';
import { aws } from './aws.js';
import { amqp, kafka, nats } from './brokers.js';
import { bullmq } from './bullmq.js';
import { connect } from './connect.js';
import { discord } from './discord.js';
import { elasticsearch } from './elasticsearch.js';
import { firebase } from './firebase.js';
import { github } from './github.js';
import { google } from './google.js';
import { http } from './http.js';
import { llm } from './llm.js';
import { mongodb } from './mongodb.js';
import { network } from './network.js';
import { nodemailer } from './nodemailer.js';
import { orms } from './orms.js';
import { redis } from './redis.js';
import { rpc } from './rpc.js';
import { shopify } from './shopify.js';
import { slack } from './slack.js';
import { sqlServer } from './sql-server.js';
import { sql } from './sql.js';
import { stripe } from './stripe.js';
import { supabase } from './supabase.js';
import { unsentRequests } from './unsent-requests.js';

/** The first to know an error decides. */
export const FAMILIES: Family[] = [
  appErrors,
  bullmq,
  unsentRequests,
  aborts,
  // These may overrule an HTTP status.
  aws,
  github,
  google,
  llm,
  nats,
  shopify,
  stripe,
  supabase,

  http,

  amqp,
  connect,
  discord,
  elasticsearch,
  firebase,
  kafka,
  mongodb,
  nodemailer,
  orms,
  redis,
  rpc,
  slack,
  sql,
  sqlServer,
  network,
];
