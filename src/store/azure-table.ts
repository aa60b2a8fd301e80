import { odata, type TableClient, type TableEntityResult, type TransactionAction } from "@azure/data-tables";
import { quoted } from "../model/wording.ts";
import { httpStatusOf, storageCall } from "./azure-call.ts";
import type { Fields, KeyRange, Row, Table, TableWrite } from "./table.ts";

type Entity = TableEntityResult<Record<string, unknown>>;

function rowOf({ etag, rowKey = "", partitionKey: _, timestamp: __, ...columns }: Entity): Row {
  const fields = Object.entries(columns).filter(([name, value]) => value !== null && !name.startsWith("odata."));
  return { key: rowKey, etag, fields: Object.fromEntries(fields) as Fields };
}

/** Table Storage answers a read under such a key with 404, which would pass for a missing row. */
function legal(key: string): string {
  if (/[/\\#?\p{Cc}]/u.test(key)) throw new Error(`${quoted(key)} is not a legal key`);
  return key;
}

function actionOf(partitionKey: string, write: TableWrite): TransactionAction {
  const keys = { partitionKey: legal(partitionKey), rowKey: legal(write.key) };
  if (write.op === "delete") return ["delete", keys];
  const entity = { ...keys, ...write.fields };
  // An ETag on the entity itself is ignored, and the write would be unconditional.
  if (write.op === "replace") return ["update", entity, "Replace", { etag: write.etag }];
  return write.op === "insert" ? ["create", entity] : ["upsert", entity, "Replace"];
}

export class AzureTable implements Table {
  #created?: Promise<void>;

  constructor(private readonly client: TableClient) {}

  get(partition: string, key: string, select?: string[]): Promise<Row | undefined> {
    return this.#call(async (abortSignal) => {
      const queryOptions = select && { select: ["RowKey", ...select] };
      try {
        return rowOf(await this.client.getEntity(legal(partition), legal(key), { abortSignal, queryOptions }));
      } catch (error) {
        if (httpStatusOf(error) === 404 && !isMissingTable(error)) return undefined;
        throw error;
      }
    });
  }

  async list(partition: string, { prefix, after, from = prefix, limit, select }: KeyRange): Promise<Row[]> {
    const start = after ? odata`RowKey gt ${after}` : odata`RowKey ge ${from}`;
    const stop = odata`RowKey lt ${`${prefix}~`}`;
    const filter = [odata`PartitionKey eq ${partition}`, start, stop].join(" and ");
    return (await this.#query(filter, select, limit)).map(rowOf);
  }

  async scan(columns: string[], value: string): Promise<(Row & { partition: string })[]> {
    const entities = await this.#query(columns.map((column) => `${column} ${odata`eq ${value}`}`).join(" or "));
    return entities.map((entity) => ({ ...rowOf(entity), partition: entity.partitionKey ?? "" }));
  }

  transact(partition: string, writes: TableWrite[]): Promise<string[] | "conflict"> {
    return this.#call(async (abortSignal) => {
      // The SDK drops an empty ETag from a batch, and the write would be unconditional.
      if (writes.some((write) => write.op === "replace" && !write.etag)) return "conflict";
      const actions = writes.map((write) => actionOf(partition, write));
      try {
        const [only] = actions;
        if (only && actions.length === 1) return [(await this.#writeOne(only, abortSignal)) ?? ""];
        const { subResponses } = await this.client.submitTransaction(actions, { abortSignal });
        return subResponses.map(({ etag = "" }) => etag);
      } catch (error) {
        if ([404, 409, 412].includes(httpStatusOf(error) ?? 0) && !isMissingTable(error)) return "conflict";
        throw error;
      }
    });
  }

  remove(partition: string, key: string, etag: string): Promise<void> {
    return this.#call(async (abortSignal) => {
      await this.client.deleteEntity(partition, key, { etag, abortSignal }).catch((error: unknown) => {
        if (httpStatusOf(error) !== 404 && httpStatusOf(error) !== 412) throw error;
      });
    });
  }

  /** A transaction of one costs several times a plain write. */
  async #writeOne([op, entity, , options]: TransactionAction, abortSignal: AbortSignal): Promise<string | undefined> {
    const { client } = this;
    if (op === "create") return (await client.createEntity(entity, { abortSignal })).etag;
    if (op === "update") return (await client.updateEntity(entity, "Replace", { ...options, abortSignal })).etag;
    if (op === "upsert") return (await client.upsertEntity(entity, "Replace", { abortSignal })).etag;
    await client.deleteEntity(entity.partitionKey, entity.rowKey, { abortSignal });
    return undefined;
  }

  #query(filter: string, select?: string[], limit = Infinity): Promise<Entity[]> {
    return this.#call(async (abortSignal) => {
      const queryOptions = { filter, select: select && ["RowKey", ...select] };
      const found: Entity[] = [];
      for await (const page of this.client
        .listEntities({ abortSignal, queryOptions })
        .byPage({ maxPageSize: Math.min(limit, 1000) })) {
        found.push(...page);
        if (found.length >= limit) return found.slice(0, limit);
      }
      return found;
    });
  }

  #call<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return storageCall(`the table ${this.client.tableName}`, async (abortSignal) => {
      try {
        this.#created ??= this.client.createTable({ abortSignal });
        await this.#created;
        return await work(abortSignal);
      } catch (error) {
        this.#created = undefined;
        throw error;
      }
    });
  }
}

function isMissingTable(error: unknown): boolean {
  // A batch has the code beside its message, and a single call has it inside.
  return (
    error instanceof Error &&
    /TableNotFound|TableBeingDeleted/.test(`${"code" in error && error.code} ${error.message}`)
  );
}
