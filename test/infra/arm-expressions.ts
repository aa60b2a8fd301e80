// ARM's template expressions, as far as our templates use them. An unknown function or property is an error.
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";

const hash = (values) => createHash("md5").update(JSON.stringify(values)).digest("hex");
const distinct = (list) => list.filter((item, i) => list.findIndex((other) => isDeepStrictEqual(item, other)) === i);

const PURE = {
  concat: (...lists) => lists.flat(),
  contains: (list, item) => list.includes(item),
  createArray: (...items) => items,
  createObject: (...flat) => Object.fromEntries(flat.flatMap((key, i) => (i % 2 ? [] : [[key, flat[i + 1]]]))),
  empty: (value) => Object.keys(value).length === 0,
  equals: isDeepStrictEqual,
  false: () => false,
  filter: (list, keep) => list.filter(keep),
  format: (text, ...values) => text.replace(/\{(\d+)\}/g, (_, index) => values[index]),
  guid: (...values) => hash(values).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
  items: (object) => Object.entries(object).map(([key, value]) => ({ key, value })),
  join: (list, separator) => list.join(separator),
  last: (list) => list.at(-1),
  length: (list) => list.length,
  map: (list, convert) => list.map(convert),
  mul: (a, b) => a * b,
  not: (value) => !value,
  null: () => null,
  or: (a, b) => a || b,
  split: (text, separator) => text.split(separator),
  string: (value) => JSON.stringify(value),
  toLower: (text) => text.toLowerCase(),
  true: () => true,
  union: (...all) => (Array.isArray(all[0]) ? distinct(all.flat()) : Object.assign({}, ...all)),
  uniqueString: (...values) => hash(values).slice(0, 13),
};

export function member(value, key) {
  if (value?.[key] === undefined) throw new Error(`There is no "${key}" in ${JSON.stringify(value)}`);
  return value[key];
}

/** Gives a function from the template's own functions, such as `parameters`, to the expression's value. */
function parse(tokens) {
  const token = tokens.shift();
  if (token.startsWith("'")) return () => token.slice(1, -1).replaceAll("''", "'");
  if (/^\d/.test(token)) return () => Number(token);
  const args = [];
  tokens.shift();
  while (tokens[0] !== ")") {
    if (tokens[0] === ",") tokens.shift();
    args.push(parse(tokens));
  }
  tokens.shift();
  let expression = call(token, args);
  while (tokens[0] === "." || tokens[0] === "[") {
    const owner = expression;
    const key = tokens.shift() === "." ? parse([`'${tokens.shift()}'`]) : bracketed(tokens);
    expression = (context) => member(owner(context), key(context));
  }
  return expression;
}

function bracketed(tokens) {
  const inner = parse(tokens);
  tokens.shift();
  return inner;
}

function call(name, args) {
  if (name === "if") return (context) => (args[0](context) ? args[1] : args[2])(context);
  if (name === "lambda") {
    return (context) => (item) =>
      args[1]({
        ...context,
        lambdaVariables: (wanted) => (wanted === args[0](context) ? item : context.lambdaVariables(wanted)),
      });
  }
  return (context) => (context[name] ?? member(PURE, name))(...args.map((arg) => arg(context)));
}

/** Evaluates every expression in a piece of a template, keys and `copy` loops included. */
export function evaluate(value, context) {
  if (typeof value === "string")
    return /^\[.*\]$/s.test(value) ? parse(value.slice(1, -1).match(/'(?:[^']|'')*'|\w+|\S/g))(context) : value;
  if (Array.isArray(value)) return value.map((item) => evaluate(item, context));
  if (value === null || typeof value !== "object") return value;
  const { copy = [], ...plain } = value;
  return Object.fromEntries([
    ...Object.entries(plain).map(([key, inner]) => [evaluate(key, context), evaluate(inner, context)]),
    ...copy.map((loop) => [loop.name, turnsOf(loop, context).map((turn) => evaluate(loop.input, turn))]),
  ]);
}

export function turnsOf(loop, context) {
  if (!loop) return [context];
  return Array.from({ length: evaluate(loop.count, context) }, (_, index) => ({ ...context, copyIndex: () => index }));
}
