import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

export const common = {
  absWorkingDir: root,
  outdir: "dist",
  bundle: true,
  platform: "node",
  format: "esm",
  target: "node20",
  // The Kubernetes client's node-fetch asks for Node's own punycode, which warns that it is deprecated. The slash names the package.
  alias: { punycode: "punycode/" },
  write: false,
  metafile: true,
};
