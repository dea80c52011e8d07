package nodepod

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refused reports whether an error of Permitted is the API server's no, and not a request that failed. A
// namespace that does not exist is a no.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
