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

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Basic authentication, which a browser can pass without a login page. */
@Injectable()
export class OperatorGuard implements CanActivate {
  constructor(private readonly config: Config) {}

  canActivate(context: ExecutionContext): boolean {
    const http = context.switchToHttp();
    const given = http.getRequest<IncomingMessage>().headers.authorization ?? '';
    const wanted = authorization(this.config.operatorPassword);
    if (timingSafeEqual(digest(given), digest(wanted))) return true;
    http.getResponse<ServerResponse>().setHeader('WWW-Authenticate', 'Basic realm="Operators"');
    throw new UnauthorizedException();
  }
}
