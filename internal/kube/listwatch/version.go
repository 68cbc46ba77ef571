package listwatch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Older reports whether resourceVersion a comes before b. Both must be of one resource on one
// cluster. A missing or malformed version comes before every real one.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	if err != nil {
		_, errB := resourceversion.CompareResourceVersion(b, b)
		return errB == nil
	}
	return order < 0
}

// Newest returns the highest resourceVersion among the objects of a kind that opts select, from a
// consistent list of their metadata. It is empty if there are none.
func Newest(ctx context.Context, c client.WithWatch, gvk schema.GroupVersionKind, opts ...client.ListOption) (newest string, err error) {
	_, err = EachOfFew(ctx, c, Metadata(gvk), opts, func(obj *metav1.PartialObjectMetadata) {
		if Older(newest, obj.ResourceVersion) {
			newest = obj.ResourceVersion
		}
	})
	return newest, err
}

// Metadata returns an empty object of a kind, of which only metadata is read.
func Metadata(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}}
}
