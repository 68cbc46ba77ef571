package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bounds of a [Forecast].
const (
	MaxForecastLine   = 32768
	MaxForecastStarts = 1024
)

// QueueForecast is where the waiting Jobs of the ClusterQueue of the same name stand. It names no Job and no
// namespace, so every user may get it. Only the queue's owner writes it, and no decision rests on it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
type QueueForecast struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Forecast is the order of the Jobs, and when they should start.
	Forecast Forecast `json:"forecast"`
}

// Forecast is what the scheduler would do if no more Jobs came, and each ran for its maximum run time.
type Forecast struct {
	// Waiting is how many Jobs wait.
	Waiting int32 `json:"waiting"`
	// Line has a ticket for each of the first 32,768, in order. A ticket is a hash of a Workload's UID and attempt.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32768
	// +optional
	Line []string `json:"line,omitempty"`
	// Starts has at most 1,024 of those Jobs, by position.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	Starts []ForecastStart `json:"starts,omitempty"`
	// Unknown is why the others have no start.
	// +optional
	Unknown ForecastGap `json:"unknown,omitempty"`
}

// ForecastStart is when one Job should be admitted.
type ForecastStart struct {
	// Position is its place in the line, from 1.
	Position int32 `json:"position"`
	// Time is by the hub's clock.
	Time metav1.Time `json:"time"`
	// Untimed means that Jobs whose end is not known hold room until then. They are taken to go on.
	// +optional
	Untimed bool `json:"untimed,omitempty"`
}

// ForecastGap is NoRunTime, NoRoom or TooFar.
type ForecastGap string

const (
	// ForecastNoRunTime means that the room is held by Jobs whose end is not known.
	ForecastNoRunTime ForecastGap = "NoRunTime"
	// ForecastNoRoom means that the Jobs would still wait when all the others of their queue and cohort had ended.
	ForecastNoRoom ForecastGap = "NoRoom"
	// ForecastTooFar means that the forecast stops before their turn.
	ForecastTooFar ForecastGap = "TooFar"
)

// QueueForecastList is a list of QueueForecasts.
//
// +kubebuilder:object:root=true
type QueueForecastList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []QueueForecast `json:"items"`
}

func init() { kinds = append(kinds, &QueueForecast{}, &QueueForecastList{}) }
