package v1alpha1

// The replicas serve an aggregated API that reads a Job's copy on its worker. It stores nothing, and has
// only subresources: /apis/logs.shardfleet.dev/v1alpha1/namespaces/NAMESPACE/queuedworkloads/NAME/SUBRESOURCE.
const (
	// LogsGroup is its group.
	LogsGroup = "logs.shardfleet.dev"
	// LogsVersion is its version.
	LogsVersion = "v1alpha1"
	// LogsAPIService names its APIService.
	LogsAPIService = LogsVersion + "." + LogsGroup
	// LogsPath is the start of its paths.
	LogsPath = "/apis/" + LogsGroup + "/" + LogsVersion
	// LogsResource is the parent of its subresources.
	LogsResource = "queuedworkloads"

	// SubresourcePods is one page of the copy's pods, as a PodList. It takes labelSelector and continue.
	SubresourcePods = "pods"
	// SubresourceEvents is one page of the Events of the copy, or of its pod [PodParameter], as an
	// EventList. It takes continue.
	SubresourceEvents = "events"
	// SubresourceLog is a log of its pod [PodParameter]. It takes the options of a pod's log, and only
	// under this name does the API server let a request last longer than a minute.
	SubresourceLog = "log"
	// PodParameter is the query parameter that names a pod.
	PodParameter = "pod"
)
