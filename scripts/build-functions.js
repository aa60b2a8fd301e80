import { build } from "esbuild";
import { common } from "./bundle-options.js";
import { dashboardPlugin } from "./dashboard.js";

/** `import` reads every property of a built-in module, and since Node 22 those of `http` load a WebSocket client. */
const requireHttpPlugin = {
  name: "require-http",
  setup(app) {
    app.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === "import-statement" ? { path: "http", namespace: "required" } : undefined,
    );
    app.onLoad({ filter: /./, namespace: "required" }, () => ({ contents: 'module.exports = require("node:http");' }));
  },
};

/**
 * The files of the deployed app. What src/ loads with `import()` is a chunk of its own, which a cold start does not
 * parse. Nothing is minified, so that a stack trace in Application Insights can be read.
 */
export async function buildFunctions() {
  const result = await build({
    ...common,
    entryPoints: { functions: "functions/index.ts" },
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    // Bundled CommonJS packages still call require.
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    external: ["@azure/functions-core"],
    plugins: [dashboardPlugin, requireHttpPlugin],
  });
  const localOnly = /^(src\/(cli|host|sandbox)|node_modules\/azurite)\//;
  const stray = Object.keys(result.metafile.inputs).find((input) => localOnly.test(input));
  if (stray) throw new Error(`${stray} must not be part of the deployed app.`);
  return result.outputFiles;
}
