import {
  type CanActivate,
  Controller,
  type DynamicModule,
  Module,
  type ModuleMetadata,
  type Type,
  UseGuards,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import * as v from 'valibot';
import type { Flag } from '../options/options.js';
import { fields, flag, invalid, isObject, parse, text } from '../options/values.js';
import { Catalog } from '../circuits/catalog.js';
import { AdminController } from './admin.controller.js';
import { Operations } from './operations.js';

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
  typeof input === 'function' || (isObject(input) && typeof input.canActivate === 'function');

const optionsSchema = fields({
  path: text(1, 200),
  guards: v.optional(v.array(v.custom<CanActivate>(isGuard, 'a guard'), 'a list of guards'), []),
  readOnly: v.optional(flag(), false),
  imports: v.optional(v.array(v.any(), 'a list of modules')),
  unsafeWithoutGuards: v.optional(flag(), false),
});

/** Serves the dashboard, and the routes that read and control the circuits. */
@Module({})
export class CircuitBreakerAdminModule {
  static register(options: CircuitBreakerAdminOptions): DynamicModule {
    const { path, guards, readOnly, unsafeWithoutGuards } = parse(optionsSchema, options, PLACE);
    if (guards.length === 0 && !unsafeWithoutGuards) {
      const allowed = 'at least one guard, unless unsafeWithoutGuards is true';
      throw invalid(PLACE, 'guards', options.guards, allowed);
    }

    // A class for each registration, since Nest keeps a path and guards on the class.
    @Controller({ path, version: VERSION_NEUTRAL })
    @UseGuards(...guards)
    class CircuitBreakerAdminController extends AdminController {}

    const useFactory = (catalog: Catalog): Operations => new Operations(catalog, readOnly);
    return {
      module: CircuitBreakerAdminModule,
      imports: options.imports ?? [],
      controllers: [CircuitBreakerAdminController],
      providers: [{ provide: Operations, useFactory, inject: [Catalog] }],
    };
  }
}
