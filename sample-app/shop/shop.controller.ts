import { Controller, Get, Param, Post } from '@nestjs/common';
import { CatalogService, type Stock } from './catalog.service.js';
import { PaymentsService, type Receipt } from './payments.service.js';

@Controller()
export class ShopController {
  constructor(
    private readonly payments: PaymentsService,
    private readonly catalog: CatalogService,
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
}
