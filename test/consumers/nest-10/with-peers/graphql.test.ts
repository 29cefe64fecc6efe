import { ApolloDriver } from '@nestjs/apollo';
import { GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { Test } from '@nestjs/testing';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';
import request from 'supertest';

@Resolver()
class Shop {
  @Query('stock')
  @CircuitBreaker('stock')
  async stock() {
    return 'plenty';
  }
}

it('gives a refusal its code in GraphQL and logs no error, without IntrinsicException', async () => {
  const logger = { log: jest.fn(), warn: jest.fn(), error: jest.fn() };
  const typeDefs = 'type Query { stock: String }';
  const imports = [
    CircuitBreakerModule.forRoot(),
    GraphQLModule.forRoot({ driver: ApolloDriver, typeDefs }),
  ];
  const module = await Test.createTestingModule({ imports, providers: [Shop] })
    .setLogger(logger)
    .compile();
  const app = module.createNestApplication();
  await app.listen(0, '127.0.0.1');
  app.get(CircuitBreakerRegistry).get('stock').forceOpen();
  const { body } = await request(app.getHttpServer()).post('/graphql').send({ query: '{ stock }' });
  await app.close();
  expect(body.errors[0].extensions).toEqual({ code: 'CIRCUIT_OPEN' });
  expect(logger.error).not.toHaveBeenCalled();
}, 30_000);
