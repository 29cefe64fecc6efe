import { Controller, Get, type MessageEvent, Param, Post, Sse } from '@nestjs/common';
import { from, map, type Observable } from 'rxjs';
import { AdviceService } from './advice.service.js';
import { CatalogService, type Stock } from './catalog.service.js';
import { PaymentsService, type Receipt } from './payments.service.js';
import { type Quote, ShippingService } from './shipping.service.js';

@Controller()
export class ShopController {
  constructor(
    private readonly payments: PaymentsService,
    private readonly catalog: CatalogService,
    private readonly shipping: ShippingService,
    private readonly advice: AdviceService,
  ) {}

  @Post('orders')
  order(): Promise<Receipt> {
    return this.payments.charge();
  }

  @Get('recommendations')
  recommendations(): Promise<string[]> {
    return this.catalog.recommendations();
  }

  @Get('sellers/:seller/stock')
  stock(@Param('seller') seller: string): Promise<Stock> {
    return this.catalog.stock(seller);
  }

  @Get('search')
  search(): Promise<string[]> {
    return this.catalog.search();
  }

  @Get('shipping')
  quote(): Promise<Quote> {
    return this.shipping.quote();
  }

  @Sse('advice')
  advise(): Observable<MessageEvent> {
    return from(this.advice.advise()).pipe(map((data) => ({ data })));
  }
}
