metadata description = 'A scratch scale set for `poolkeeper verify`. Deploy it to a new resource group, and delete the group afterwards.'

@description('Try the mode that your own scale sets have.')
@allowed(['Flexible', 'Uniform'])
param orchestrationMode string = 'Flexible'

@description('How many machines it starts with. verify takes no set with more than three.')
@minValue(0)
@maxValue(3)
param machines int = 1

@description('Any x64 size that the region offers you. The machines do no work.')
param vmSize string = 'Standard_B1s'

@description('An SSH public key. Azure creates no Linux machine without a key or a password; nothing can reach these to use it.')
@minLength(1)
param sshPublicKey string

@description('The account that holds that key.')
param user string = 'poolkeeper'

@description('The region.')
param location string = resourceGroup().location

var name = 'poolkeeper-trial-${toLower(orchestrationMode)}'
var isFlexible = orchestrationMode == 'Flexible'

// A Flexible machine's disk and network interface are resources of their own, which can outlive it.
var goesWithMachine = isFlexible ? { deleteOption: 'Delete' } : {}

resource network 'Microsoft.Network/virtualNetworks@2023-09-01' = {
  name: name
  location: location
  properties: {
    addressSpace: { addressPrefixes: ['10.0.0.0/24'] }
    subnets: [{ name: 'machines', properties: { addressPrefix: '10.0.0.0/24', defaultOutboundAccess: false } }]
  }
}

var subnet = { id: '${network.id}/subnets/machines' }

resource scaleSet 'Microsoft.Compute/virtualMachineScaleSets@2024-03-01' = {
  name: name
  location: location
  tags: { 'poolkeeper-scratch': 'true' }
  sku: { name: vmSize, tier: 'Standard', capacity: machines }
  properties: {
    orchestrationMode: orchestrationMode
    singlePlacementGroup: false
    platformFaultDomainCount: 1
    overprovision: isFlexible ? null : false
    upgradePolicy: { mode: 'Manual' }
    virtualMachineProfile: {
      storageProfile: {
        imageReference: { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server', version: 'latest' }
        // A machine with an ephemeral disk could not be parked.
        osDisk: union({ createOption: 'FromImage', managedDisk: { storageAccountType: 'Standard_LRS' } }, goesWithMachine)
      }
      osProfile: {
        computerNamePrefix: 'trial'
        adminUsername: user
        linuxConfiguration: {
          disablePasswordAuthentication: true
          ssh: { publicKeys: [{ path: '/home/${user}/.ssh/authorized_keys', keyData: sshPublicKey }] }
        }
      }
      networkProfile: {
        networkApiVersion: isFlexible ? '2020-11-01' : null
        networkInterfaceConfigurations: [
          {
            name: name
            properties: union(
              { primary: true, ipConfigurations: [{ name: 'private', properties: { primary: true, subnet: subnet } }] },
              goesWithMachine
            )
          }
        ]
      }
    }
  }
}

@description('The argument of `poolkeeper verify`.')
output scaleSetId string = scaleSet.id
