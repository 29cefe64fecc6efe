import { Inject, Module, type NestModule, type OnModuleInit, SetMetadata } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';

interface Route {
  readonly method: string;
  readonly url: string;
  readonly config?: { readonly circuitDashboard?: boolean };
}

interface Fastify {
  addHook(name: 'onRoute', hook: (route: Route) => void): void;
  findRoute(route: Route): unknown;
  route(route: Route): void;
}

/** Sets what Fastify's `@RouteConfig()` does, by which the route is known again. */
export const AlsoWithSlash = (): MethodDecorator =>
  SetMetadata('__fastify_route_config__', { circuitDashboard: true });

/**
 * Serves the page at `admin/` too. Fastify tells that from `admin`, and Nest cannot declare it.
 * A redirect would loop behind a proxy that adds the slash.
 */
@Module({})
export class TrailingSlashModule implements NestModule, OnModuleInit {
  private readonly pages: Route[] = [];
  private fastify?: Fastify;

  constructor(@Inject(HttpAdapterHost) private readonly host: HttpAdapterHost) {}

  /** Nest calls it before it adds any route. */
  configure(): void {
    const { httpAdapter } = this.host;
    if (httpAdapter.getType() !== 'fastify') return;
    this.fastify = httpAdapter.getInstance<Fastify>();
    this.fastify.addHook('onRoute', (route) => {
      if (!route.config?.circuitDashboard || route.method !== 'GET') return;
      if (!route.url.endsWith('/')) this.pages.push({ ...route, url: `${route.url}/` });
    });
  }

  onModuleInit(): void {
    for (const page of this.pages) if (!this.fastify!.findRoute(page)) this.fastify!.route(page);
  }
}
