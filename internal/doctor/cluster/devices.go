package cluster

// DeviceClaim is a ResourceClaim.
type DeviceClaim struct {
	Meta `json:"metadata"`
	Spec struct {
		Devices struct {
			Requests []struct {
				// Before v1beta2, the fields of Exactly stood in the request itself.
				DeviceRequest
				Exactly        *DeviceRequest
				FirstAvailable []DeviceRequest
			}
		}
	}
	Status struct {
		Allocation struct {
			Devices struct {
				Results []struct {
					Driver, Pool, Device string
					AdminAccess          bool
				}
			}
		}
	}
}

// DeviceRequest asks for devices of one class.
type DeviceRequest struct {
	DeviceClassName string
	AllocationMode  string
	Count           int64
}

// DeviceClass is a class of devices, which pods may also ask for as an extended resource.
type DeviceClass struct {
	Meta `json:"metadata"`
	Spec struct{ ExtendedResourceName string }
}

// DeviceSlice is a ResourceSlice: a part of the pool of devices that a driver offers.
type DeviceSlice struct {
	Meta `json:"metadata"`
	Spec struct {
		NodeName, Driver string
		Pool             struct {
			Name       string
			Generation int64
		}
		Devices        []struct{ Name string }
		SharedCounters []struct{}
	}
}
