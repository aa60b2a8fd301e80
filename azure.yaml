# `azd up` provisions infra/main.bicep, deploys the bundle, then subscribes it to events. See docs/deploy.md.
name: poolkeeper

# An older `azd down` deletes every resource group that holds one of our role assignments: the user's own groups.
requiredVersions:
  azd: ">= 1.24.1"

services:
  poolkeeper:
    project: .
    dist: build/app
    language: js
    host: function
    remoteBuild: false
    hooks:
      prepackage:
        posix: { shell: sh, run: npm run package }
        windows: { shell: pwsh, run: npm run package }

hooks:
  # Event Grid refuses a subscription to a function that does not exist yet.
  # azd keeps a successful hook's output, here a warning, on the screen only if the hook is interactive.
  postdeploy:
    posix: { shell: sh, run: node scripts/subscribe-events.js, interactive: true, continueOnError: true }
    windows: { shell: pwsh, run: node scripts/subscribe-events.js, interactive: true, continueOnError: true }
