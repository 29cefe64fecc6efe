import {
  Body,
  Get,
  Headers,
  Inject,
  Param,
  Post,
  Query,
  Res,
  UnsupportedMediaTypeException,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { PAGE, PAGE_POLICY } from './dashboard.generated.js';
import { Operations } from './operations.js';

/** No form can send this type, and a script on another site needs the app's leave to. */
const JSON_TYPE = /^application\/json\s*(;|$)/i;

/** The HTTP side. It replies itself, so that an app's interceptors cannot reshape the answers. */
export class AdminController {
  @Inject(Operations) private readonly operations!: Operations;
  @Inject(HttpAdapterHost) private readonly host!: HttpAdapterHost;

  @Get()
  dashboard(@Res() response: unknown): void {
    this.reply(response, PAGE, {
      'Content-Type': 'text/html; charset=utf-8',
      'Content-Security-Policy': PAGE_POLICY,
    });
  }

  @Get('circuits')
  list(@Res() response: unknown): void {
    this.reply(response, this.operations.list());
  }

  @Get('circuits/:name')
  show(@Param('name') name: string, @Res() response: unknown): void {
    this.reply(response, this.operations.show(name));
  }

  @Get('history')
  async history(@Query() query: object, @Res() response: unknown): Promise<void> {
    this.reply(response, await this.operations.history({ ...query }));
  }

  @Post('circuits/:name/:action')
  async act(
    @Param() { name, action }: { name: string; action: string },
    @Headers('content-type') type: string | undefined,
    @Body() body: unknown,
    @Res() response: unknown,
  ): Promise<void> {
    if (!JSON_TYPE.test(type ?? '')) {
      throw new UnsupportedMediaTypeException('A change needs Content-Type: application/json.');
    }
    this.reply(response, await this.operations.act(name, action, body));
  }

  private reply(response: unknown, body: unknown, headers: Record<string, string> = {}): void {
    const { httpAdapter } = this.host;
    const all = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff', ...headers };
    for (const [name, value] of Object.entries(all)) httpAdapter.setHeader(response, name, value);
    httpAdapter.reply(response, body, 200);
  }
}
