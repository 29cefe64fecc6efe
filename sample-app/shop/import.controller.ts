import { Controller, Post, UseGuards } from '@nestjs/common';
import { OperatorGuard } from '../operations/operator.guard.js';
import { ImportService } from './import.service.js';

@Controller('catalog')
@UseGuards(OperatorGuard)
export class ImportController {
  constructor(private readonly imports: ImportService) {}

  @Post('import')
  importCatalog(): Promise<{ imported: number }> {
    return this.imports.importCatalog();
  }
}
