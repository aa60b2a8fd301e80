metadata description = 'One system topic, new or existing, with an event subscription for each watched scope.'

@description('The name of the topic.')
param topicName string

@description('Create the topic. Otherwise it exists and is left as it is.')
param create bool

@description('Tags for a new topic.')
param tags object

@description('The topicType, and the eventTypes and advancedFilters that an event must pass.')
param source object

@description('The resource groups to watch. An empty name means the whole subscription.')
param groups array

@description('The id of the function that takes the events.')
param functionId string

resource newTopic 'Microsoft.EventGrid/systemTopics@2022-06-15' = if (create) {
  name: topicName
  location: 'global'
  tags: tags
  properties: { source: subscription().id, topicType: source.topicType }
}

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' existing = {
  name: topicName
}

resource subscriptions 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = [
  for group in groups: {
    parent: topic
    name: 'poolkeeper-${uniqueString(functionId, group)}'
    properties: {
      eventDeliverySchema: 'EventGridSchema'
      destination: {
        endpointType: 'AzureFunction'
        properties: { resourceId: functionId, maxEventsPerBatch: 1 }
      }
      filter: {
        includedEventTypes: source.eventTypes
        subjectBeginsWith: '${subscription().id}/${empty(group) ? '' : 'resourceGroups/${group}/'}'
        isSubjectCaseSensitive: false
        advancedFilters: source.advancedFilters
      }
      // An event only says where to look, and after an hour the sweep has long been there. So none is dead-lettered.
      retryPolicy: { maxDeliveryAttempts: 10, eventTimeToLiveInMinutes: 60 }
    }
    dependsOn: [newTopic]
  }
]
