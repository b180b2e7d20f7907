const neededProofs = 3;

/**
 * Tells poisonous cells from an outage or a rate limit, in which new changes fail too and retries succeed in the end.
 * With poison, new changes keep succeeding between retries that all fail.
 */
export class Blame {
  private proofs = 0;
  private hasRetryFailed = false;

  succeeded(isRetry: boolean): void {
    if (isRetry) this.proofs = 0;
    else if (this.hasRetryFailed) this.proofs++;
    this.hasRetryFailed = false;
  }

  /** Gives whether the cell is at fault. */
  failed(isRetry: boolean): boolean {
    if (!isRetry) this.proofs = 0;
    this.hasRetryFailed = isRetry;
    return this.proofs >= neededProofs;
  }
}
