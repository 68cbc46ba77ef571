package jobkind

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
)

// object is a JSON object.
type object = map[string]any

// Revise returns a running copy with the labels and annotations of wanted, which is what [Copy] now
// returns, and if withSpec is set with its spec too. The pod templates stay, since they were paid for.
// So does whatever the worker has added: only what manager wrote is removed.
func Revise(workerCopy, wanted Job, manager string, withSpec bool) (Job, error) {
	wanted = Clone(wanted)
	wanted.UseTemplates(workerCopy)
	wanted.SetSuspended(workerCopy.Suspended())
	to, err := runtime.DefaultUnstructuredConverter.ToUnstructured(Clone(workerCopy).Object())
	if err != nil {
		return nil, err
	}
	from, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted.Object())
	if err != nil {
		return nil, err
	}
	written := object{}
	for _, entry := range workerCopy.Object().GetManagedFields() {
		if entry.Manager == manager && entry.Subresource == "" && entry.FieldsV1 != nil {
			if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &written); err != nil {
				return nil, err
			}
		}
	}

	metadata, _ := from["metadata"].(object)
	changes := object{"metadata": object{"labels": metadata["labels"], "annotations": metadata["annotations"]}}
	if changes["spec"] = to["spec"]; withSpec {
		changes["spec"] = from["spec"]
	}
	overlay(to, changes, written)
	revised := workerCopy.Kind().New()
	return workerCopy.Kind().Wrap(revised), runtime.DefaultUnstructuredConverter.FromUnstructured(to, revised)
}

// overlay sets from's fields in to, and removes the others that written names, in the form of managedFields.
func overlay(to, from, written object) {
	for name := range to {
		if _, kept := from[name]; !kept && written["f:"+name] != nil {
			delete(to, name)
		}
	}
	for name, value := range from {
		inner, isObject := value.(object)
		if existing, both := to[name].(object); isObject && both {
			innerWritten, _ := written["f:"+name].(object)
			overlay(existing, inner, innerWritten)
		} else {
			to[name] = value
		}
	}
}
