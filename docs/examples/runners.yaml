# A scale set that parks machines on the way down and starts them first on the way up.
name: runners
resourceId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/ci/providers/Microsoft.Compute/virtualMachineScaleSets/runners
owner: ci
capacity: { min: 0, max: 20, desired: 4 }
scaleDownMode: Deallocate
parked: { max: 10, maxAge: 7d }
