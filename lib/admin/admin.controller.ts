import {
  Body,
  Get,
  Headers,
  Inject,
  Param,
  Post,
  Query,
  Req,
  Res,
  UnsupportedMediaTypeException,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { PAGE, PAGE_POLICY } from './dashboard.generated.js';
import { Operations } from './operations.js';
import type { Query as Fields } from './requests.js';
import { AlsoWithSlash } from './trailing-slash.js';
import { Views } from './views.js';

/** No form can send this type, and a script on another site needs the app's permission to. */
const JSON_TYPE = /^application\/json\s*(;|$)/i;

/** The HTTP side. It replies itself, so that an app's interceptors cannot reshape the answers. */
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
  list(@Query() query: Fields, @Res() response: unknown): Promise<void> {
    return this.answer(query, response, () => this.views.list(query));
  }

  @Get('circuits/:name')
  show(
    @Param('name') name: string,
    @Query() query: Fields,
    @Res() response: unknown,
  ): Promise<void> {
    return this.answer(query, response, () => this.views.show(name, query));
  }

  @Get('circuits/:name/timeline')
  timeline(
    @Param('name') name: string,
    @Query() query: Fields,
    @Res() response: unknown,
  ): Promise<void> {
    return this.answer(query, response, () => this.views.timeline(name, query));
  }

  @Get('circuits/:name/keys')
  keys(
    @Param('name') name: string,
    @Query() query: Fields,
    @Res() response: unknown,
  ): Promise<void> {
    return this.answer(query, response, () => this.views.keys(name, query));
  }

  @Get('overrides')
  overrides(@Query() query: Fields, @Res() response: unknown): Promise<void> {
    return this.answer(query, response, () => this.views.overrides(query));
  }

  @Get('history')
  history(@Query() query: Fields, @Res() response: unknown): Promise<void> {
    return this.answer(query, response, () => this.views.history(query));
  }

  @Post('circuits/:name/:action')
  act(
    @Param() { name, action }: { name: string; action: string },
    @Query() query: Fields,
    @Headers('content-type') type: string | undefined,
    @Body() body: unknown,
    @Req() request: unknown,
    @Res() response: unknown,
  ): Promise<void> {
    if (!JSON_TYPE.test(type ?? '')) {
      throw new UnsupportedMediaTypeException('A change needs Content-Type: application/json.');
    }
    return this.answer(query, response, () => this.operations.act(name, action, body, request));
  }

  /** Behind a load balancer, `?instance=` lets a client ask again until it meets the same one. */
  private async answer(
    { instance }: Fields,
    response: unknown,
    work: () => object | Promise<object>,
  ): Promise<void> {
    const source = this.views.source();
    const elsewhere = instance !== undefined && instance !== source.instance;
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
