import {
  create,
  type DescMessage,
  type DescMethodUnary,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import { Client as Channel, credentials, Metadata, type ServiceError, status } from "@grpc/grpc-js";

/** The guard gave no answer. Do not run the call, and do not show the result to the model. */
export class GuardError extends Error {
  override readonly name = "GuardError";

  constructor(
    readonly kind: "unreachable" | "timeout" | "too-large" | "refused" | "cancelled",
    message: string,
  ) {
    super(message);
  }
}

export interface Patience {
  /** On an ask, wait this long for a person to answer in the approval queue. */
  waitMs?: number | undefined;
  /** Ends the request, so that no approval is used up for a call that nobody will run. */
  signal?: AbortSignal | undefined;
}

const MAX_REQUEST_BYTES = 8 << 20;
/** Longer delays overflow Node's timers. */
const MAX_DELAY_MS = 2 ** 31 - 1;

const CHANNEL_OPTIONS = {
  "grpc.default_authority": "localhost",
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
  "grpc.max_receive_message_length": -1,
  // The shared pool would hand a failed connection, with its backoff, to the channel that replaces it.
  "grpc.use_local_subchannel_pool": 1,
};

export class Connection {
  readonly #socket: string;
  readonly #timeoutMs: number;
  readonly #metadata = new Metadata();
  #channel: Channel | undefined;

  constructor(socket: string, token: string, timeoutMs: number) {
    // Checked here, since gRPC's own error would quote the token.
    if (/[^ -~]/.test(token)) throw new TypeError("the callwarden token must be printable ASCII");
    if (token) this.#metadata.set("authorization", `Bearer ${token}`);
    this.#socket = socket;
    this.#timeoutMs = milliseconds("timeoutMs", timeoutMs);
  }

  send<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    { waitMs = 0, signal }: Patience = {},
  ): Promise<MessageShape<O>> {
    return new Promise((resolve, reject) => {
      const bytes = toBinary(method.input, create(method.input, request));
      if (bytes.length > MAX_REQUEST_BYTES) throw this.#explain({ code: status.OUT_OF_RANGE, details: "" });
      if (signal?.aborted) throw this.#explain({ code: status.CANCELLED, details: "" }, signal);

      this.#channel ??= new Channel(`unix:${this.#socket}`, credentials.createInsecure(), CHANNEL_OPTIONS);
      const channel = this.#channel;
      const cancel = () => call.cancel();
      const call = channel.makeUnaryRequest(
        `/${method.parent.typeName}/${method.name}`,
        () => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length),
        (reply) => fromBinary(method.output, reply),
        undefined,
        this.#metadata,
        { deadline: Date.now() + Math.min(this.#timeoutMs + waitMs, MAX_DELAY_MS) },
        (error, reply) => {
          signal?.removeEventListener("abort", cancel);
          if (!error) return resolve(reply as MessageShape<O>);
          // A channel that failed refuses requests during its backoff, although the guard may be back.
          if (error.code === status.UNAVAILABLE && this.#channel === channel) this.close();
          reject(this.#explain(error, signal));
        },
      );
      signal?.addEventListener("abort", cancel);
    });
  }

  close(): void {
    this.#channel?.close();
    this.#channel = undefined;
  }

  #explain({ code, details }: Pick<ServiceError, "code" | "details">, signal?: AbortSignal): GuardError {
    if (signal?.aborted) return new GuardError("cancelled", "the request was cancelled");
    switch (code) {
      case status.DEADLINE_EXCEEDED:
        return new GuardError("timeout", "the guard did not answer in time");
      case status.OUT_OF_RANGE:
        return new GuardError("too-large", "it is too large for the guard to check; use a smaller part");
      case status.UNAVAILABLE:
      case status.CANCELLED: {
        const cause = /\bE[A-Z]{4,}\b/.exec(details)?.[0] ?? details;
        const advice = "start it with `callwarden guard --detach`";
        return new GuardError("unreachable", `the guard cannot be reached at ${this.#socket} (${cause}); ${advice}`);
      }
      default:
        return new GuardError("refused", `the guard refused the request: ${details}`);
    }
  }
}

/** A whole number of milliseconds that a timer can hold. `Infinity` is about 24 days. */
export function milliseconds(name: string, value: number): number {
  if (!(value >= 0)) throw new TypeError(`${name} must be a number of milliseconds, 0 or more`);
  return Math.min(Math.ceil(value), MAX_DELAY_MS);
}
