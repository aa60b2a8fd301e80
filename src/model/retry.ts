/** From 0 to 1, drawn from the first digits of a UUID. */
export function jitter(nonce: string): number {
  return Number.parseInt(nonce.slice(0, 4), 16) / 0x10000;
}
