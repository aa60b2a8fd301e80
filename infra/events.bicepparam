using 'events.bicep'

import { listOf, scopesOf } from 'lists.bicep'

param environmentName = trim(readEnvironmentVariable('AZURE_ENV_NAME'))
param location = trim(readEnvironmentVariable('AZURE_LOCATION'))
param appId = trim(readEnvironmentVariable('POOLKEEPER_APP_ID'))
param scopes = scopesOf(readEnvironmentVariable('POOLKEEPER_SCOPES'))
param nodeGroups = scopesOf(readEnvironmentVariable('POOLKEEPER_NODE_GROUPS', ''))
param existingResourceTopics = listOf(readEnvironmentVariable('POOLKEEPER_RESOURCE_TOPICS', ''))
param existingHealthTopics = listOf(readEnvironmentVariable('POOLKEEPER_HEALTH_TOPICS', ''))
