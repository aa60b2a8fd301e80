import { readFileSync } from "node:fs";
import { alerts, condition, evaluation } from "../../infra/monitoring/alerts.json";

/** The rules in infra/, put together without Bicep. A test of the templates holds them against the compiled ones. */
export const RULES = alerts.map(({ name, splitBy }) => {
  const query = readFileSync(`infra/monitoring/alerts/${name}.kql`, "utf8");
  const dimensions = splitBy.map((column) => ({ name: column, operator: "Include", values: ["*"] }));
  return {
    name,
    properties: { ...evaluation, enabled: true, criteria: { allOf: [{ ...condition, query, dimensions }] } },
  };
});
