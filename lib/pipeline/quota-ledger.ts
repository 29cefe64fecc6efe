/** Where a fleet keeps its shared windows. Times are milliseconds, from or before now. */
export interface QuotaLedger {
  /** Since when it has not answered, by the monotonic clock. Absent while it does. */
  readonly awaySince: number | undefined;
  /** The live instances, as last heard. Absent if the ledger has never been reached. */
  readonly instances: number | undefined;
  /**
   * Sends what `request` gives, and again if the reply is that a window was lost. It resolves with
   * nothing if that fails or takes too long, and the ledger is then away. A reply that comes after
   * that goes to `late`.
   */
  reserve(
    address: { readonly name: string; readonly key: string | undefined },
    request: (lost: readonly number[]) => QuotaRequest,
    late: (reply: QuotaReply) => void,
  ): Promise<QuotaReply | undefined>;
}

export interface QuotaRequest {
  readonly windows: readonly WindowRequest[];
  /** Each is admitted by all the windows, or by none. */
  readonly calls: readonly (readonly [cost: number, background: boolean])[];
  /** Set when this instance has no waiter left, so that others need leave it no room. */
  readonly dropsClaim?: boolean | undefined;
}

/** Names an entry of a window. A window that is made anew has another `epoch`. */
export type EntryId = readonly [epoch: string, entry: number];

export interface WindowRequest {
  readonly limit: number;
  readonly per: number;
  readonly weighted: boolean;
  /** How long after its admission a call that is not known to be answered may reach the provider. */
  readonly margin: number;
  /** The window that holds this instance's recent use. If it is gone, the reply says so. */
  readonly epoch: string | undefined;
  /** Use that the window does not know of. */
  readonly missed: readonly (readonly [ago: number, amount: number])[];
  /** What calls that cannot wait have asked for since the last request, and the latest of them. */
  readonly demand: readonly [total: number, latest: number];
  /** The room that background calls leave. Absent if the fleet's demand has not been heard of late. */
  readonly keepFree?: number | undefined;
  readonly reports: readonly (readonly [...EntryId, Report])[];
}

/** What became of the calls that one request had admitted. */
export interface Report {
  /** The last of them was answered so long ago. */
  readonly answered?: number;
  /** One may have reached the provider only so long ago, or be yet to if this is negative. */
  readonly counted?: number;
  /** One of them did not run. */
  readonly refund?: readonly [cost: number, background: boolean];
}

export interface QuotaReply {
  /**
   * A `1` for each call that was admitted, and a `0` for each that was not. A background call gets
   * a `?` if a window has live demand and was given no `keepFree`.
   */
  readonly admitted: string;
  /** If a call that can wait was refused: when it should ask again, and when it would fit. */
  readonly askAgainMs?: number | undefined;
  readonly retryAfterMs?: number | undefined;
  readonly windows: readonly WindowReply[];
}

export interface WindowReply {
  readonly ticket: EntryId;
  readonly used: number;
  /** The time until `used` is all over. */
  readonly usedForMs: number;
  /** Whether a call waits for room in it, on any instance. */
  readonly hasWaiters: boolean;
  readonly live?: FleetDemand | undefined;
  /** If a call that cannot wait was refused: the room that such calls will have, and from when. */
  readonly forecast?: readonly (readonly [inMs: number, room: number])[] | undefined;
}

/** What the fleet's live calls have asked of a window of late. */
export interface FleetDemand {
  /** The present span comes first. */
  readonly spans: readonly number[];
  readonly spanLeftMs: number;
  /** What they hold of the window, with one more call like the latest. */
  readonly withOneMore: number;
}
