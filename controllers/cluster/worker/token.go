package worker

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Defaults for renewal, and the API's bounds on a token's life.
const (
	DefaultTokenLifetime = 7 * 24 * time.Hour
	DefaultTokenMaxAge   = 24 * time.Hour
	MinTokenLifetime     = 10 * time.Minute
	MaxTokenLifetime     = 1 << 32 * time.Second
)

var errNotRenewable = errors.New("the credential is not a service account's token that expires")

// Claims is what a service account's token says of itself. Only the worker can verify it.
type Claims struct {
	Account    client.ObjectKey
	AccountUID types.UID
	// Issued and Expires are on the worker's clock.
	Issued, Expires time.Time
}

// ReadClaims fails for any token but one from the TokenRequest API. Its error does not quote the token.
func ReadClaims(token string) (Claims, error) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return Claims{}, errNotRenewable
	}
	var payload struct {
		Issued     int64 `json:"iat"`
		Expires    int64 `json:"exp"`
		Kubernetes struct {
			Namespace string `json:"namespace"`
			Account   struct {
				Name string    `json:"name"`
				UID  types.UID `json:"uid"`
			} `json:"serviceaccount"`
		} `json:"kubernetes.io"`
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(text, &payload) != nil {
		return Claims{}, errNotRenewable
	}
	namespace, account := payload.Kubernetes.Namespace, payload.Kubernetes.Account
	if namespace == "" || account.Name == "" || payload.Issued <= 0 || payload.Expires <= payload.Issued {
		return Claims{}, errNotRenewable
	}
	return Claims{
		Account:    client.ObjectKey{Namespace: namespace, Name: account.Name},
		AccountUID: account.UID,
		Issued:     time.Unix(payload.Issued, 0).UTC(),
		Expires:    time.Unix(payload.Expires, 0).UTC(),
	}, nil
}

// RequestToken asks for a token of an account. Its claims tell how much of lifetime was granted.
func RequestToken(ctx context.Context, cluster client.Client, account client.ObjectKey, lifetime time.Duration) (string, Claims, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime / time.Second))}}
	parent := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name}}
	if err := cluster.SubResource("token").Create(ctx, parent, request); err != nil {
		return "", Claims{}, err
	}
	claims, err := ReadClaims(request.Status.Token)
	return request.Status.Token, claims, err
}
