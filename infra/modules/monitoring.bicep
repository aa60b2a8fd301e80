metadata description = 'Alerts and a workbook, all of them queries over the records that the app logs.'

@description('The start of each name.')
param name string

@description('The region.')
param location string

@description('Tags for every resource.')
param tags object

@description('The id of Application Insights.')
param insightsId string

@description('Email addresses that get the alerts.')
param alertEmails array

@description('Ids of existing action groups that get the alerts.')
param actionGroups array

var alerting = loadJsonContent('../monitoring/alerts.json')

// Each alert fires while its query gives a row. Bicep loads a file only by a constant path.
var queries = {
  'sweep-stopped': loadTextContent('../monitoring/alerts/sweep-stopped.kql')
  'worker-stalled': loadTextContent('../monitoring/alerts/worker-stalled.kql')
  'sweep-degraded': loadTextContent('../monitoring/alerts/sweep-degraded.kql')
  'message-poisoned': loadTextContent('../monitoring/alerts/message-poisoned.kql')
  'pool-blocked': loadTextContent('../monitoring/alerts/pool-blocked.kql')
  'creation-stalled': loadTextContent('../monitoring/alerts/creation-stalled.kql')
  'pool-at-maximum': loadTextContent('../monitoring/alerts/pool-at-maximum.kql')
}

var panels = [
  { title: 'Machines by state', view: 'areachart', query: loadTextContent('../monitoring/workbook/machines.kql') }
  { title: 'Alerts', view: 'table', query: loadTextContent('../monitoring/workbook/alerts.kql') }
  { title: 'Blocked pools', view: 'table', query: loadTextContent('../monitoring/workbook/blocked.kql') }
  { title: 'Decisions', view: 'table', query: loadTextContent('../monitoring/workbook/decisions.kql') }
  { title: 'ARM calls', view: 'barchart', query: loadTextContent('../monitoring/workbook/arm-calls.kql') }
  { title: 'Throttled calls', view: 'barchart', query: loadTextContent('../monitoring/workbook/throttles.kql') }
  { title: 'Pass time in ms', view: 'timechart', query: loadTextContent('../monitoring/workbook/pass-time.kql') }
  { title: 'Sweeps', view: 'timechart', query: loadTextContent('../monitoring/workbook/sweeps.kql') }
  { title: 'Warnings', view: 'table', query: loadTextContent('../monitoring/workbook/warnings.kql') }
]

var hourMs = 3600000

var timeRange = {
  type: 9
  name: 'time range'
  content: {
    version: 'KqlParameterItem/1.0'
    style: 'pills'
    parameters: [
      {
        id: guid('TimeRange')
        version: 'KqlParameterItem/1.0'
        name: 'TimeRange'
        label: 'Time range'
        type: 4
        isRequired: true
        value: { durationMs: 24 * hourMs }
        typeSettings: {
          allowCustom: true
          selectableValues: map([1, 6, 24, 168, 720], hours => { durationMs: hours * hourMs })
        }
      }
    ]
  }
}

var queryItems = map(panels, panel => {
  type: 3
  name: panel.title
  content: {
    version: 'KqlItem/1.0'
    title: panel.title
    query: panel.query
    queryType: 0
    resourceType: 'microsoft.insights/components'
    timeContextFromParameter: 'TimeRange'
    visualization: panel.view
    size: 0
  }
})

resource emails 'Microsoft.Insights/actionGroups@2023-01-01' = if (!empty(alertEmails)) {
  name: name
  location: 'global'
  tags: tags
  properties: {
    groupShortName: 'poolkeeper'
    enabled: true
    emailReceivers: [
      for (address, index) in alertEmails: { name: 'email-${index}', emailAddress: address, useCommonAlertSchema: true }
    ]
  }
}

resource rules 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for alert in alerting.alerts: {
    name: '${name}-${alert.name}'
    location: location
    tags: tags
    kind: 'LogAlert'
    properties: union(alerting.evaluation, {
      description: alert.description
      severity: alert.severity
      enabled: true
      scopes: [insightsId]
      // A new workspace may not have its tables yet.
      skipQueryValidation: true
      criteria: {
        allOf: [
          union(alerting.condition, {
            query: queries[alert.name]
            dimensions: map(alert.splitBy, column => { name: column, operator: 'Include', values: ['*'] })
          })
        ]
      }
      actions: { actionGroups: concat(actionGroups, empty(alertEmails) ? [] : [emails.id]) }
    })
  }
]

resource workbook 'Microsoft.Insights/workbooks@2022-04-01' = {
  name: guid(resourceGroup().id, name)
  location: location
  tags: tags
  kind: 'shared'
  properties: {
    displayName: name
    category: 'workbook'
    sourceId: insightsId
    serializedData: string({
      version: 'Notebook/1.0'
      items: concat([timeRange], queryItems)
      fallbackResourceIds: [insightsId]
    })
  }
}
