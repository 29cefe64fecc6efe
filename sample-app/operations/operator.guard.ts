import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  type CanActivate,
  type ExecutionContext,
  Injectable,
  UnauthorizedException,
} from '@nestjs/common';
import { Config } from '../config.js';

export const authorization = (password: string): string =>
  `Basic ${Buffer.from(`operator:${password}`).toString('base64')}`;

/** The user name and the password, which may itself hold a colon. */
function credentialsOf({ headers }: IncomingMessage): { user: string; password: string } {
  const encoded = headers.authorization?.replace(/^Basic /, '') ?? '';
  const [user = '', ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
  return { user, password: rest.join(':') };
}

/** The shop's operators share one password, and the history names them as they signed in. */
export const operatorOf = (request: IncomingMessage): string => credentialsOf(request).user;

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Basic authentication, which a browser can pass without a login page. */
@Injectable()
export class OperatorGuard implements CanActivate {
  constructor(private readonly config: Config) {}

  canActivate(context: ExecutionContext): boolean {
    const http = context.switchToHttp();
    const { password } = credentialsOf(http.getRequest<IncomingMessage>());
    if (timingSafeEqual(digest(password), digest(this.config.operatorPassword))) return true;
    http.getResponse<ServerResponse>().setHeader('WWW-Authenticate', 'Basic realm="Operators"');
    throw new UnauthorizedException();
  }
}
