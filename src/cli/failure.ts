/** Why a command stops, in the API's error shape. The message says what to do next. */
export class Failure extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly details?: unknown,
  ) {
    super(message);
  }
}
