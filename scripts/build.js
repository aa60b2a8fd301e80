// Builds dist/: the function app that is deployed, and the command line with its local host and sandbox.
import { mkdir, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { build, transform } from "esbuild";
import { buildFunctions } from "./build-functions.js";
import { common, root } from "./bundle-options.js";

const chunkFolder = join(root, "dist", "chunks");

async function buildWorker() {
  return (await build({ ...common, entryPoints: { worker: "src/host/worker.ts" } })).outputFiles;
}

// Split and minified, so that a command loads little before it starts. esbuild splits only ES modules, and each is then
// turned into CommonJS, which Node loads in half the time.
async function buildCommandLine() {
  const { outputFiles } = await build({
    ...common,
    entryPoints: { cli: "src/cli/main.ts" },
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    outExtension: { ".js": ".cjs" },
    define: { "import.meta.url": "chunkUrl" },
    // The package's ES module build, from which esbuild can drop what is not used.
    alias: { ...common.alias, yaml: "./node_modules/yaml/browser/index.js" },
  });
  return Promise.all(outputFiles.map(async ({ path, text }) => ({ path, contents: await toCommonJs(text) })));
}

async function toCommonJs(chunk) {
  const url = chunk.includes("chunkUrl") ? 'const chunkUrl = require("node:url").pathToFileURL(__filename).href;' : "";
  const options = { format: "cjs", platform: "node", minify: true, supported: { "dynamic-import": false } };
  return (await transform(url + chunk, options)).code;
}

// A host or a test may be running from dist/ meanwhile, and must never see half a file.
async function writeAtomically({ path, contents }) {
  const draft = `${path}.${process.pid}.tmp`;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(draft, contents, { mode: path.endsWith("cli.cjs") ? 0o755 : 0o644 });
  await rename(draft, path);
}

// Recent chunks stay, since a running command may have yet to load them.
async function removeOldChunks() {
  for (const name of await readdir(chunkFolder)) {
    const path = join(chunkFolder, name);
    const written = await stat(path).catch(() => undefined);
    if (written && Date.now() - written.mtimeMs > 10 * 60_000) await rm(path, { force: true });
  }
}

try {
  const files = (await Promise.all([buildFunctions(), buildWorker(), buildCommandLine()])).flat();
  const isChunk = ({ path }) => path.startsWith(chunkFolder);
  await Promise.all(files.filter(isChunk).map(writeAtomically));
  await Promise.all(files.filter((file) => !isChunk(file)).map(writeAtomically));
  await removeOldChunks();
} catch (error) {
  // esbuild has already printed its own errors.
  if (!error.errors) console.error(error.message);
  process.exitCode = 1;
}
