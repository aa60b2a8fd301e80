// Runs a query on Microsoft's syntax tree, as far as our alerts use the language. Anything else is an error.
import { createRequire } from "node:module";
import { groupBy } from "../../src/model/collections.ts";

const require = createRequire(import.meta.url);
require("@kusto/language-service-next/bridge.js");
require("@kusto/language-service-next/Kusto.Language.Bridge.js");
const { KustoCode, GlobalState, Symbols, Syntax } = globalThis.Kusto.Language;

const traces = Symbols.TableSymbol.From("(timestamp: datetime, message: string)").WithName("traces");
const database = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("insights", [traces]));
const KINDS = new Map(Object.entries(Syntax.SyntaxKind).map(([name, kind]) => [kind, name]));

const itemsOf = (list) => Array.from({ length: list.Count }, (_, index) => list.getItem(index));
const elementsOf = (list) => itemsOf(list).map((separated) => separated.GetChild(0));
const kindOf = (node) => KINDS.get(node.Kind);

function unknown(node) {
  throw new Error(`The tests cannot evaluate this KQL: ${node.toString().trim()}`);
}

export function diagnosticsOf(query) {
  return itemsOf(KustoCode.ParseAndAnalyze(query, database).GetDiagnostics()).map(({ Message }) => Message);
}

/** Gives a function from the rows of `traces` to the query's rows. It throws here, whether or not a row would get that far. */
export function compileQuery(query) {
  const problems = diagnosticsOf(query);
  if (problems.length > 0) throw new Error(problems.join(" "));
  const { Syntax: block } = KustoCode.Parse(query);
  const [statement, ...more] = elementsOf(block.Statements);
  return more.length === 0 && kindOf(statement) === "ExpressionStatement"
    ? tabular(statement.Expression)
    : unknown(block);
}

function tabular(node) {
  if (kindOf(node) === "NameReference" && node.SimpleName === "traces") return (rows) => rows;
  if (kindOf(node) !== "PipeExpression" || node.Operator.Parameters?.Count > 0) return unknown(node);
  const [source, operator] = [tabular(node.Expression), (OPERATORS[kindOf(node.Operator)] ?? unknown)(node.Operator)];
  return (rows) => operator(source(rows));
}

const OPERATORS = {
  FilterOperator({ Condition }) {
    const holds = scalar(Condition);
    return (rows) => rows.filter(holds);
  },
  ExtendOperator({ Expressions }) {
    const added = columns(Expressions);
    return (rows) => rows.map((row) => ({ ...row, ...added(row) }));
  },
  ProjectOperator({ Expressions }) {
    const kept = columns(Expressions);
    return (rows) => rows.map(kept);
  },
  SummarizeOperator({ Aggregates, ByClause }) {
    const aggregates = elementsOf(Aggregates).map((node) => aggregate(node, ByClause));
    const summarize = (group) => Object.assign({}, ...aggregates.map((of) => of(group)));
    // Without `by` there is one row even for no input, which is how an alert sees silence.
    if (!ByClause) return (rows) => [summarize(rows)];
    const keyOf = columns(ByClause.Expressions);
    return (rows) =>
      [...groupBy(rows, (row) => JSON.stringify(keyOf(row))).values()].map((group) => ({
        ...keyOf(group[0]),
        ...summarize(group),
      }));
  },
};

function aggregate(node, isGrouped) {
  if (kindOf(node) === "SimpleNamedExpression" && node.Expression.toString().trim() === "count()")
    return (group) => ({ [node.Name.SimpleName]: group.length });
  if (!isGrouped || kindOf(node) !== "FunctionCallExpression" || node.Name.SimpleName !== "arg_max")
    return unknown(node);
  const { Expressions } = node.ArgumentList;
  const [rank, kept] = [scalar(elementsOf(Expressions)[0]), columns(Expressions)];
  return (group) => kept(group.reduce((best, row) => (rank(row) > rank(best) ? row : best)));
}

function columns(list) {
  const named = elementsOf(list).map((node) => {
    if (kindOf(node) === "SimpleNamedExpression") return [node.Name.SimpleName, scalar(node.Expression)];
    return kindOf(node) === "NameReference" ? [node.SimpleName, scalar(node)] : unknown(node);
  });
  return (row) => Object.fromEntries(named.map(([name, of]) => [name, of(row)]));
}

const FUNCTIONS = {
  coalesce: (...values) => values.find((value) => value !== null && value !== "") ?? values.at(-1),
  parse_json: (text) => JSON.parse(text),
  toint: (value) => (typeof value === "number" ? Math.trunc(value) : null),
  tostring: (value) => (value === null ? "" : typeof value === "string" ? value : JSON.stringify(value)),
};

const COMPARISONS = {
  EqualExpression: (left, right) => left !== null && left === right,
  StartsWithExpression: (left, right) => left.toLowerCase().startsWith(right.toLowerCase()),
};

function scalar(node) {
  const kind = kindOf(node);
  if (kind === "StringLiteralExpression") return () => node.LiteralValue;
  if (kind === "LongLiteralExpression") return () => Number(node.Token.Text);
  if (kind === "NameReference") return (row) => row[node.SimpleName];
  if (kind === "PathExpression" && kindOf(node.Selector) === "NameReference") {
    const bag = scalar(node.Expression);
    return (row) => bag(row)?.[node.Selector.SimpleName] ?? null;
  }
  if (kind === "FunctionCallExpression" && node.Name.SimpleName in FUNCTIONS) {
    const operands = elementsOf(node.ArgumentList.Expressions).map(scalar);
    return (row) => FUNCTIONS[node.Name.SimpleName](...operands.map((of) => of(row)));
  }
  if (!(kind in COMPARISONS)) return unknown(node);
  const [left, right] = [scalar(node.Left), scalar(node.Right)];
  return (row) => COMPARISONS[kind](left(row), right(row));
}
