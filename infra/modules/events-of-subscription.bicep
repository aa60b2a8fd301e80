metadata description = 'The two system topics of one subscription, and which of their events reach the app.'

targetScope = 'subscription'

@description('The start of each name.')
param name string

@description('The region of the resource group for new topics. The topics themselves are global.')
param location string

@description('Tags for every resource.')
param tags object

@description('The id of the function that takes the events.')
param functionId string

@description('The resource groups to watch. An empty name means the whole subscription.')
param groups array

@description('The id of the subscription\'s topic for resource events. Empty to create it.')
param existingResourceTopic string

@description('The id of the subscription\'s topic for health events. Empty to create it.')
param existingHealthTopic string

// Event Grid allows 25 values in all of one subscription's advanced filters.
var aboutPools = {
  key: 'subject'
  operatorType: 'StringContains'
  // The first is also the start of virtualMachineScaleSets.
  values: ['/providers/Microsoft.Compute/virtualMachine', '/providers/Microsoft.ContainerService/managedClusters/']
}

var changesPools = {
  key: 'data.operationName'
  operatorType: 'StringEndsWith'
  values: [
    '/write'
    '/delete'
    '/delete/action'
    '/start/action'
    '/restart/action'
    '/deallocate/action'
    '/powerOff/action'
    '/stop/action'
    '/reimage/action'
    '/redeploy/action'
    '/scale/action'
    '/manualUpgrade/action'
    '/evictSpotVM/action'
    '/simulateEviction/action'
    '/deleteMachines/action'
    '/upgradeNodeImageVersion/action'
    '/abort/action'
  ]
}

var sources = [
  {
    name: 'resources'
    topicType: 'Microsoft.Resources.Subscriptions'
    existingTopic: existingResourceTopic
    eventTypes: [
      'Microsoft.Resources.ResourceWriteSuccess'
      'Microsoft.Resources.ResourceWriteFailure'
      'Microsoft.Resources.ResourceWriteCancel'
      'Microsoft.Resources.ResourceDeleteSuccess'
      'Microsoft.Resources.ResourceDeleteFailure'
      'Microsoft.Resources.ResourceDeleteCancel'
      'Microsoft.Resources.ResourceActionSuccess'
      'Microsoft.Resources.ResourceActionFailure'
      'Microsoft.Resources.ResourceActionCancel'
    ]
    advancedFilters: [aboutPools, changesPools]
  }
  {
    name: 'health'
    topicType: 'Microsoft.ResourceNotifications.HealthResources'
    existingTopic: existingHealthTopic
    eventTypes: [
      'Microsoft.ResourceNotifications.HealthResources.AvailabilityStatusChanged'
      'Microsoft.ResourceNotifications.HealthResources.ResourceAnnotated'
    ]
    advancedFilters: [aboutPools]
  }
]

// A topic must be in the subscription that it reports on, which need not be the app's.
resource topicGroup 'Microsoft.Resources/resourceGroups@2022-09-01' = if (empty(existingResourceTopic) || empty(existingHealthTopic)) {
  name: '${name}-events'
  location: location
  tags: tags
}

module topics 'topic.bicep' = [
  for source in sources: {
    scope: resourceGroup(empty(source.existingTopic) ? topicGroup.name : split(source.existingTopic, '/')[4])
    name: '${name}-${source.name}'
    params: {
      topicName: empty(source.existingTopic) ? source.name : last(split(source.existingTopic, '/'))
      create: empty(source.existingTopic)
      tags: tags
      source: source
      groups: contains(groups, '') ? [''] : groups
      functionId: functionId
    }
  }
]
