import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

const prefix = resolve(process.env.POOLKEEPER_BICEP_PREFIX || ".tools/bicep");
const bicep = join(prefix, "bin", "bicep");

export function hasBicep() {
  if (existsSync(bicep)) return true;
  const remedy =
    "Install it with `micromamba create -y -p .tools/bicep -c conda-forge bicep=0.29.47 dotnet=8`, " +
    "or name such a folder in POOLKEEPER_BICEP_PREFIX.";
  if (process.env.CI) throw new Error(`The templates cannot be checked without Bicep. ${remedy}`);
  process.stderr.write(`Skipped the checks of the templates in infra/: there is no Bicep. ${remedy}\n`);
  return false;
}

/** Bicep exits with 0 on a warning, so its diagnostics come along. */
function run(command, file, variables) {
  const env = {
    CONDA_PREFIX: prefix,
    DOTNET_ROOT: join(prefix, "lib", "dotnet"),
    DOTNET_CLI_TELEMETRY_OPTOUT: "true",
    ...variables,
  };
  return new Promise((resolve) => {
    const args = [command, "--no-restore", "--stdout", `infra/${file}`];
    execFile(bicep, args, { env, maxBuffer: 2 ** 24 }, (error, stdout, diagnostics) =>
      resolve(error ? { diagnostics: diagnostics || error.message } : { diagnostics, output: JSON.parse(stdout) }),
    );
  });
}

/** Compiles infra/NAME.bicepparam and its template. */
export async function compile(name, variables) {
  const { diagnostics, output } = await run("build-params", `${name}.bicepparam`, variables);
  if (!output) return { diagnostics };
  const parameters = Object.entries(JSON.parse(output.parametersJson).parameters).map(([key, { value }]) => [
    key,
    value,
  ]);
  return { diagnostics, template: JSON.parse(output.templateJson), parameters: Object.fromEntries(parameters) };
}

/** Compiles infra/NAME.bicep, which has no parameter file. */
export async function compileTemplate(name) {
  const { diagnostics, output } = await run("build", `${name}.bicep`);
  return { diagnostics, template: output };
}

export function variablesReadBy(name) {
  return readFileSync(`infra/${name}.bicepparam`, "utf8").match(/(?<=readEnvironmentVariable\(')\w+/g);
}
