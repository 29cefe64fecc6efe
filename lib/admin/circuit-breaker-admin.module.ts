import {
  type CanActivate,
  Controller,
  type DynamicModule,
  Module,
  SetMetadata,
  type ModuleMetadata,
  type Type,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import * as v from 'valibot';
import type { Flag } from '../options/options.js';
import { fields, flag, invalid, isRecord, parse, syncCallback, text } from '../options/values.js';
import { withCatalog } from '../nest/with-catalog.js';
import { AdminController } from './admin.controller.js';
import { type Actor, Operations } from './operations.js';
import { Timeline } from './timeline.js';
import { TrailingSlashModule } from './trailing-slash.js';
import { Views } from './views.js';

const PLACE = 'CircuitBreakerAdminModule';

/** The options of `CircuitBreakerAdminModule`. */
export interface CircuitBreakerAdminOptions {
  /** Where the dashboard is served, with the routes below it. Required. */
  path: string;
  /** They cover every route and the page. At least one is required. */
  guards?: (Type<CanActivate> | CanActivate)[];
  /**
   * Refuses every change with 403, and hides the dashboard's buttons.
   * @defaultValue `false`
   */
  readOnly?: Flag;
  /**
   * Names who makes a change, for the history and the log. It runs after the guards.
   * @defaultValue nobody is named
   */
  actor?: (request: any) => string | undefined;
  /**
   * The modules that export what the guards inject.
   * @defaultValue none
   */
  imports?: ModuleMetadata['imports'];
  /**
   * Boots without a guard. Unless something else protects `path`, anyone can then stop any call.
   * @defaultValue `false`
   */
  unsafeWithoutGuards?: Flag;
}

const isGuard = (input: unknown): boolean =>
  typeof input === 'function' || (isRecord(input) && typeof input.canActivate === 'function');

const optionsSchema = fields({
  path: text(1, 200),
  guards: v.optional(v.array(v.custom<CanActivate>(isGuard, 'a guard'), 'a list of guards'), []),
  readOnly: v.optional(flag(), false),
  actor: v.optional(syncCallback<Actor>()),
  imports: v.optional(v.array(v.any(), 'a list of modules')),
  unsafeWithoutGuards: v.optional(flag(), false),
});

/** Serves the dashboard, and the routes that read and control the circuits. */
@Module({})
export class CircuitBreakerAdminModule {
  static register(options: CircuitBreakerAdminOptions): DynamicModule {
    const settings = parse(optionsSchema, options, PLACE);
    const { path, guards, unsafeWithoutGuards } = settings;
    if (guards.length === 0 && !unsafeWithoutGuards) {
      const allowed = 'at least one guard, unless unsafeWithoutGuards is true';
      throw invalid(PLACE, 'guards', options.guards, allowed);
    }

    // A class for each registration, since Nest keeps a path and guards on the class.
    @Controller({ path, version: VERSION_NEUTRAL })
    @UseGuards(...guards)
    // What Swagger's `@ApiExcludeController()` sets.
    @SetMetadata('swagger/apiExcludeController', [true])
    class CircuitBreakerAdminController extends AdminController {}

    return {
      module: CircuitBreakerAdminModule,
      imports: [TrailingSlashModule, ...(options.imports ?? [])],
      controllers: [CircuitBreakerAdminController],
      providers: [
        withCatalog(PLACE, Timeline, (catalog) => new Timeline(catalog)),
        withCatalog(PLACE, Views, (catalog, timeline: Timeline) => new Views(catalog, timeline), [
          Timeline,
        ]),
        withCatalog(PLACE, Operations, (catalog) => new Operations(catalog, settings)),
      ],
    };
  }
}
