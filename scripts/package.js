// Builds and packs the function app: the folder app/, which azd deploys, and the same files as poolkeeper.zip.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { zipSync } from "fflate";
import { buildFunctions } from "./build-functions.js";
import { root } from "./bundle-options.js";

const target = process.argv[2] ? resolve(process.argv[2]) : join(root, "build");
const read = (path) => readFileSync(join(root, path));

const { name, version } = JSON.parse(read("package.json"));
// It names no dependencies, so nothing is installed in Azure.
const manifest = { name, version, type: "module", main: "functions.js" };
const nameInApp = (path) => relative(join(root, "dist"), path).replaceAll(sep, "/");
const files = {
  ...Object.fromEntries((await buildFunctions()).map(({ path, contents }) => [nameInApp(path), contents])),
  "host.json": read("host.json"),
  "package.json": Buffer.from(`${JSON.stringify(manifest, undefined, 2)}\n`),
};

const folder = join(target, "app");
rmSync(folder, { recursive: true, force: true });
for (const [file, contents] of Object.entries(files)) {
  mkdirSync(dirname(join(folder, file)), { recursive: true });
  writeFileSync(join(folder, file), contents);
}

// A fixed date, so that the same source gives the same zip; Unix modes, so that the host may read the files.
const zip = zipSync(files, { mtime: new Date(2000, 0, 1), os: 3, attrs: 0o100644 << 16 });
writeFileSync(join(target, "poolkeeper.zip"), zip);
console.log(join(target, "poolkeeper.zip"));
