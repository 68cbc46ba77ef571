package v1alpha1

import (
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UsageReportName is the name of a namespace's one UsageReport.
const UsageReportName = "usage"

// Bounds of what is kept about use. With all of them reached, a ledger still fits in etcd.
const (
	UsageDays          = 90
	MaxUsageSeries     = 144
	MaxCountedAttempts = 1024
	MaxSpentRoom       = 16
)

// UsageLedger is what the queued Jobs of the namespace with the same name have used. Only that
// namespace's owner writes it. It outlasts the namespace, and goes 90 days after the last use.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Counted Until",type=string,JSONPath=`.usage.countedUntil`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type UsageLedger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Usage is the hours.
	Usage UsageHistory `json:"usage"`
	// LostAttempts is the attempts that have been counted as lost and are still on their Workloads, each as UID/attempt.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	// +optional
	LostAttempts []string `json:"lostAttempts,omitempty"`
}

// UsageReport is a copy of a namespace's UsageLedger, for those who may view only the namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Counted Until",type=string,JSONPath=`.usage.countedUntil`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type UsageReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Usage is the hours.
	Usage UsageHistory `json:"usage"`
}

// UsageHistory is one namespace's use, day by day.
type UsageHistory struct {
	// CountedUntil, by the hub's clock, is the time before which all use is in Series.
	CountedUntil metav1.MicroTime `json:"countedUntil"`
	// Series has an entry for each resource of each flavor of each ClusterQueue that was used.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=144
	// +optional
	Series []UsageSeries `json:"series,omitempty"`
}

// UsageSeries is the use of one resource. Past 96 series, further ones have no queue or flavor.
type UsageSeries struct {
	// Queue is the ClusterQueue.
	// +optional
	Queue string `json:"queue,omitempty"`
	// Flavor is one of that queue's.
	// +optional
	Flavor string `json:"flavor,omitempty"`
	// Resource is named as in the flavor's quota.
	// +optional
	Resource corev1.ResourceName `json:"resource,omitempty"`
	// Days is those with any use, the latest last.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=90
	Days []UsageDay `json:"days"`
}

// UsageDay is one day's use.
type UsageDay struct {
	// Date is the day in UTC, such as 2026-01-31.
	Date string `json:"date"`
	// Own was within the queue's quota.
	// +optional
	Own Hours `json:"own,omitempty"`
	// Borrowed was beyond it.
	// +optional
	Borrowed Hours `json:"borrowed,omitempty"`
	// Lost is the part of both that went to attempts which were evicted.
	// +optional
	Lost Hours `json:"lost,omitempty"`
}

// SpentRoom is a time in which one attempt held room in its queue.
type SpentRoom struct {
	// Attempt is the attempt's number.
	Attempt int32 `json:"attempt"`
	// Queue is the ClusterQueue.
	Queue string `json:"queue"`
	// From is by the hub's clock.
	From metav1.MicroTime `json:"from"`
	// To is later than From.
	To metav1.MicroTime `json:"to"`
	// Used is spread evenly over that time.
	// +listType=atomic
	Used []ResourceHours `json:"used"`
	// Lost means that the attempt was evicted, and not at its user's wish.
	// +optional
	Lost bool `json:"lost,omitempty"`
}

// ResourceHours is the use of one resource of one flavor.
type ResourceHours struct {
	// Flavor is the flavor's name.
	Flavor string `json:"flavor"`
	// Resource is named as in its quota.
	Resource corev1.ResourceName `json:"resource"`
	// Hours is the amount times the time.
	Hours Hours `json:"hours"`
}

// Hours is an amount, in cores, bytes or devices, times the hours for which it was held. It is stored as a
// decimal string, since a year of a cluster's bytes and a second of one core fit in no one integer.
//
// +kubebuilder:validation:Type=string
// +kubebuilder:validation:Pattern=`^[0-9]{1,20}(\.[0-9]{1,20})?(e[-+][0-9]{2})?$`
type Hours float64

// MarshalJSON keeps 12 digits.
func (h Hours) MarshalJSON() ([]byte, error) {
	return json.Marshal(strconv.FormatFloat(float64(h), 'g', 12, 64))
}

// UnmarshalJSON reads a number in a string.
func (h *Hours) UnmarshalJSON(data []byte) error {
	var number json.Number
	if err := json.Unmarshal(data, &number); err != nil {
		return err
	}
	value, err := number.Float64()
	*h = Hours(value)
	return err
}

// UsageLedgerList is a list of UsageLedgers.
//
// +kubebuilder:object:root=true
type UsageLedgerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UsageLedger `json:"items"`
}

// UsageReportList is a list of UsageReports.
//
// +kubebuilder:object:root=true
type UsageReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []UsageReport `json:"items"`
}

func init() {
	kinds = append(kinds, &UsageLedger{}, &UsageLedgerList{}, &UsageReport{}, &UsageReportList{})
}
