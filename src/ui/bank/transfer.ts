import { randomInt } from "node:crypto";
import type { Account, Ledger } from "./books.js";

const customers = 400;
const hotCustomers = 4;
const maxAmount = 400;
export const openingBalance = 125;

function accountsOf(customer: number): [Account, Account] {
  const row = String(customer);
  return [
    { row, column: "checking" },
    { row, column: "savings" },
  ];
}

export const allAccounts = Array.from({ length: customers }, (_, customer) => accountsOf(customer)).flat();

export interface Transfer {
  readonly from: Account;
  /** The payer's other account, which is read but not written. */
  readonly cover: Account;
  readonly to: Account;
  readonly amount: number;
}

export function drawTransfer(contentionPercent: number): Transfer {
  const draw = (): [Account, Account] => {
    const [checking, savings] = accountsOf(randomInt(randomInt(100) < contentionPercent ? hotCustomers : customers));
    return randomInt(2) ? [checking, savings] : [savings, checking];
  };
  for (;;) {
    const [[from, cover], [to]] = [draw(), draw()];
    if (from.row !== to.row) return { from, cover, to, amount: 1 + randomInt(maxAmount) };
  }
}

/**
 * Pays as much of the amount as the payer's two accounts hold together, and gives whether it found them overdrawn.
 * Run one at a time, transfers never do. Two that draw on different accounts of one payer can: that is write skew.
 */
export async function pay(ledger: Ledger, { from, cover, to, amount }: Transfer): Promise<boolean> {
  const [payer, covering, payee] = (await ledger.read([from, cover, to])) as [number, number, number];
  const paid = Math.max(0, Math.min(amount, payer + covering));
  ledger.write(from, payer - paid);
  ledger.write(to, payee + paid);
  return payer + covering < 0;
}
