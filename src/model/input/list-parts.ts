import { CST, Parser } from "yaml";

type Collection = CST.BlockMap | CST.BlockSequence | CST.FlowCollection;

/**
 * If the parser has just begun another item of the document's list, takes the earlier items from it, with whatever came
 * before the list, as a document of their own. The list is the whole document, or lies under `listKey` in any letter case.
 */
export function takeFinishedItems({ stack }: Parser, listKey: string): CST.Token | undefined {
  const [document, ...open] = stack;
  const list = open.pop();
  if (document?.type !== "document" || !CST.isCollection(list) || !hasBegunItem(list)) return undefined;
  const [parent, ...between] = open;
  if (between.length > 0 || (parent && !isAtKey(parent, listKey))) return undefined;

  // A second parser closes copies of what is open, as it would at the end of a file.
  const closing = new Parser();
  closing.stack = [{ ...document }];
  if (CST.isCollection(parent)) {
    const items = parent.items.map((item) => ({ ...item }));
    closing.stack.push(closed(parent, items));
    keepLastItem(parent);
  }
  closing.stack.push(closed(list, list.items.slice(0, -1)));
  // Errors in an item are placed at the end of the one before, or else at the list's start.
  list.offset = list.items.at(-1)?.start[0]?.offset ?? list.offset;
  keepLastItem(list);
  return [...closing.end()][0];
}

function hasBegunItem(list: Collection): boolean {
  const item = list.items.at(-1);
  if (!item || list.items.length < 2 || item.sep || item.value) return false;
  if (list.type !== "flow-collection") return list.type === "block-seq" && item.start.at(-1)?.type === "seq-item-ind";
  return (
    list.start.source === "[" && list.end.length === 0 && item.start.length === 1 && item.start[0]?.type === "comma"
  );
}

function isAtKey(map: CST.Token, key: string): boolean {
  const isMap = map.type === "block-map" || (map.type === "flow-collection" && map.start.source === "{");
  const written = isMap && CST.resolveAsScalar(map.items.at(-1)?.key, false, () => {});
  return Boolean(written && written.value.trim().toLowerCase() === key);
}

function closed(open: Collection, items: Collection["items"][number][]): Collection {
  if (open.type !== "flow-collection") return { ...open, items } as Collection;
  const [type, source] =
    open.start.source === "[" ? (["flow-seq-end", "]"] as const) : (["flow-map-end", "}"] as const);
  return { ...open, items, end: [{ ...open.start, type, source }] };
}

/** It is now the first, so it loses its comma. */
function keepLastItem({ items }: Collection): void {
  items.splice(0, items.length - 1);
  for (const item of items) item.start = item.start.filter(({ type }) => type !== "comma");
}
