import * as z from "zod";
import { isObject } from "../collections.ts";
import { expected, listOf, matching, spelled } from "../input/fields.ts";
import { parseTaint, TAINT_EFFECTS } from "../kubernetes/taints.ts";
import { quoted } from "../wording.ts";

// The kinds of value that only agent pools have.

const MOST_KEYS = 200;
const NAME = "[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?";
const KEY = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${NAME}`;
const TAINT = new RegExp(`^${KEY}(?:=(?:${NAME})?)?:(?:${TAINT_EFFECTS.join("|")})$`);

/** Values under keys of the user's choice, which keep their letter case. */
export function mapOf<Value>(value: z.ZodType<Value>, key: RegExp, keyRule: string): z.ZodType<Record<string, Value>> {
  return z.preprocess(
    (input, context) => {
      const keys = isObject(input) ? Object.keys(input) : [];
      if (keys.length > MOST_KEYS) {
        context.addIssue({ code: "custom", message: `has ${keys.length} keys, and the limit is ${MOST_KEYS}`, input });
        return input;
      }
      // zod would drop `__proto__` without a word.
      for (const name of keys.filter((one) => one === "__proto__" || !key.test(one))) {
        context.addIssue({ code: "custom", path: [name], message: `${quoted(name)} is not ${keyRule}`, input });
      }
      return input;
    },
    z.record(z.string(), value, expected("a set of keys and values")),
  );
}

/** Untrimmed, since Azure keeps the spaces in a tag. No value means the empty text. */
function entryValue(pattern: RegExp, what: string): z.ZodType<string> {
  return z.preprocess(
    (input) => (typeof input === "object" && input !== null ? input : String(input ?? "")),
    z.string(expected(what)).regex(pattern, expected(what)),
  );
}

export const labels = mapOf(
  entryValue(new RegExp(`^(?:${NAME})?$`), "a label value: at most 63 letters, digits, '-', '_' and '.'"),
  new RegExp(`^${KEY}$`),
  "a label key such as team or example.com/team",
);

export const tags = mapOf(
  entryValue(/^[\s\S]{0,256}$/, "text of at most 256 characters"),
  /^[^<>%&\\?/]{1,512}$/,
  "a tag name: at most 512 characters, without < > % & \\ ? /",
);

export const taints = listOf(
  spelled(
    (written) => {
      const taint = written.replace(/:[^:]*$/, () => `:${parseTaint(written).effect}`);
      return TAINT.test(taint) ? taint : undefined;
    },
    `a taint such as key=value:NoSchedule, whose effect is one of ${TAINT_EFFECTS.join(", ")}`,
  ),
  0,
  MOST_KEYS,
  "taints",
);

// A minor version of one digit is what a JSON parser makes of 1.30.
export const version = z.preprocess(
  (input) => (typeof input === "string" ? input.trim().replace(/^v/i, "") : input),
  matching(/^\d\.\d{2,3}(\.\d{1,3})?$/, 'a Kubernetes version such as "1.30" (in JSON, with the quotes) or "1.30.9"'),
);

export const zones = listOf(matching(/^[1-9]$/, "a zone number such as 1"), 0, 9, "zones");

export const armId = matching(/^\/[Ss]ubscriptions\/[^\s?#]{1,1024}$/, "a resource id (/subscriptions/…)");

export const nodesOrPercent = matching(/^\d{1,4}%?$/, "a number of nodes such as 2, or a share such as 10%");
