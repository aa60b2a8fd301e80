import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// Tests in these folders run what is in dist/, so it is built first whenever one of them is selected.
const needBuild = ["test/{host,cli,browser,docs,agent}/**/*.test.ts", "test/infra/{package,templates,doctor}.test.ts"];

// The simulation uses AsyncLocalStorage, which on Node 20 slows every promise of its worker from then on.
const simulated = ["test/simulation/**/*.test.ts"];

const shared = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  // No test mocks a module, so a worker loads the app once for all of its files.
  isolate: false,
  // Node imports all but the test files itself. Vite's runner puts a getter before each name, which slows every story.
  server: { deps: { external: [/(?<!\.test)\.ts$/] } },
  execArgv: ["--import", new URL("test/support/register-typescript.js", import.meta.url).href],
};

/** Vitest starts the largest files first. These are small and take minutes, so at the end they would leave cores idle. */
const SLOWEST = /\/test\/(simulation\/(seeds|crash)|previews\/property)\.test\.ts$/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // Tests of real processes mostly wait for them, so one worker more than cores keeps all busy.
    // In a project this would outrank --maxWorkers.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: SlowestFirst },
    projects: [
      { test: { ...shared, name: "simulation", include: simulated } },
      { test: { ...shared, name: "source", include: ["test/**/*.test.ts"], exclude: [...needBuild, ...simulated] } },
      { test: { ...shared, name: "built", include: needBuild, globalSetup: "test/support/build-once.js" } },
    ],
  },
});
