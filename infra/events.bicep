metadata description = 'Sends resource and health events to the app. Event Grid checks that the function exists, so this runs after the code is deployed.'

targetScope = 'subscription'

@description('As given to main.bicep.')
@minLength(1)
@maxLength(24)
param environmentName string

@description('The region of the resource groups for new topics.')
@minLength(1)
param location string

@description('The id of the function app: the output POOLKEEPER_APP_ID of main.bicep.')
@minLength(1)
param appId string

@description('As given to main.bicep: a list of { subscription, group }.')
@minLength(1)
param scopes array

@description('As given to main.bicep: a list of { subscription, group }.')
param nodeGroups array = []

@description('Ids of system topics of the type Microsoft.Resources.Subscriptions to use, since a subscription can have only one. scripts/subscribe-events.js finds them.')
param existingResourceTopics array = []

@description('The same for the type Microsoft.ResourceNotifications.HealthResources.')
param existingHealthTopics array = []

var prefix = 'poolkeeper-${environmentName}'
var tags = { 'azd-env-name': environmentName }
var watched = union(scopes, nodeGroups)
var subscriptions = union(map(watched, scope => scope.subscription), [])

module events 'modules/events-of-subscription.bicep' = [
  for id in subscriptions: {
    scope: subscription(id)
    name: '${prefix}-topics'
    params: {
      name: prefix
      location: location
      tags: tags
      functionId: '${appId}/functions/resourceEvent'
      groups: map(filter(watched, scope => scope.subscription == id), scope => scope.group)
      existingResourceTopic: join(filter(existingResourceTopics, topic => toLower(split(topic, '/')[2]) == id), '')
      existingHealthTopic: join(filter(existingHealthTopics, topic => toLower(split(topic, '/')[2]) == id), '')
    }
  }
]
