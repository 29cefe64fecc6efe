import { Get, Inject, Post, Req, Res, UnsupportedMediaTypeException } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { PAGE, PAGE_POLICY } from './dashboard.generated.js';
import { Operations } from './operations.js';
import type { Request } from './requests.js';
import { AlsoWithSlash } from './trailing-slash.js';
import { Views } from './views.js';

/** No form can send this type, and a script on another site needs the app's permission to. */
const JSON_TYPE = /^application\/json\s*(;|$)/i;

/** The HTTP side. It reads and replies itself, so that an app's pipes and interceptors change nothing. */
export class AdminController {
  @Inject(Views) private readonly views!: Views;
  @Inject(Operations) private readonly operations!: Operations;
  @Inject(HttpAdapterHost) private readonly host!: HttpAdapterHost;

  @Get()
  @AlsoWithSlash()
  dashboard(@Res() response: unknown): void {
    this.reply(response, PAGE, {
      'Content-Type': 'text/html; charset=utf-8',
      'Content-Security-Policy': PAGE_POLICY,
    });
  }

  @Get('circuits')
  list(@Req() request: Request, @Res() response: unknown): Promise<void> {
    return this.answer(request, response, () => this.views.list(request));
  }

  @Get('circuits/:name')
  show(@Req() request: Request, @Res() response: unknown): Promise<void> {
    return this.answer(request, response, () => this.views.show(request));
  }

  @Get('circuits/:name/timeline')
  timeline(@Req() request: Request, @Res() response: unknown): Promise<void> {
    return this.answer(request, response, () => this.views.timeline(request));
  }

  @Get('circuits/:name/keys')
  keys(@Req() request: Request, @Res() response: unknown): Promise<void> {
    return this.answer(request, response, () => this.views.keys(request));
  }

  @Get('overrides')
  overrides(@Req() request: Request, @Res() response: unknown): Promise<void> {
    return this.answer(request, response, () => this.views.overrides(request));
  }

  @Get('history')
  history(@Req() request: Request, @Res() response: unknown): Promise<void> {
    return this.answer(request, response, () => this.views.history(request));
  }

  @Post('circuits/:name/:action')
  act(@Req() request: Request, @Res() response: unknown): Promise<void> {
    if (!JSON_TYPE.test(request.headers['content-type'] ?? '')) {
      throw new UnsupportedMediaTypeException('A change needs Content-Type: application/json.');
    }
    return this.answer(request, response, () => this.operations.act(request));
  }

  /** Behind a load balancer, `?instance=` lets a client ask again until it meets the same one. */
  private async answer(
    { query }: Request,
    response: unknown,
    work: () => object | Promise<object>,
  ): Promise<void> {
    const source = this.views.source();
    const elsewhere = query.instance !== undefined && query.instance !== source.instance;
    const body = elsewhere ? { elsewhere } : await work();
    this.reply(response, { ...source, ...this.operations.permissions, ...body });
  }

  private reply(response: unknown, body: unknown, headers: Record<string, string> = {}): void {
    const { httpAdapter } = this.host;
    const all = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff', ...headers };
    for (const [name, value] of Object.entries(all)) httpAdapter.setHeader(response, name, value);
    httpAdapter.reply(response, body, 200);
  }
}
