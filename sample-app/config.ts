/** What the shop is told at its start. It serves as its own injection token. */
export abstract class Config {
  abstract readonly providerUrl: string;
  abstract readonly operatorPassword: string;
  abstract readonly redisUrl?: string;
}
