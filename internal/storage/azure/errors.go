package azure

import (
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"tarn/internal/storage"
)

// causes holds the codes that are no passing fault.
var causes = map[string]error{
	"BlobNotFound":          storage.ErrNotFound,
	"BlobAlreadyExists":     storage.ErrExists,
	"ConditionNotMet":       storage.ErrExists,
	"ContainerNotFound":     storage.ErrNoBucket,
	"ContainerBeingDeleted": storage.ErrNoBucket,
	"ResourceNotFound":      storage.ErrNoBucket,
	"InvalidResourceName":   storage.ErrMisconfigured,
	"InvalidUri":            storage.ErrMisconfigured,
	"InvalidHeaderValue":    storage.ErrMisconfigured,
	"AccountRequiresHttps":  storage.ErrMisconfigured,

	"InvalidAuthenticationInfo": storage.ErrDenied,
}

func (s *service) classify(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		// The SDK's own text is the whole response, over many lines.
		summary := fmt.Errorf("Azure answered %d %s", answer.StatusCode, answer.ErrorCode)
		cause := causes[answer.ErrorCode]
		if cause == nil && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden) {
			cause = storage.ErrDenied
		}
		if cause == nil {
			return summary
		}
		return fmt.Errorf("%w: %w", cause, summary)
	}
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		if status := valueOf(failed.RawResponse).StatusCode; status == http.StatusBadRequest || status == http.StatusUnauthorized {
			return fmt.Errorf("%w: %w", storage.ErrDenied, err)
		}
		return err
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound && s.hostIsAccount {
		return fmt.Errorf("%w: the storage account is unknown: %w", storage.ErrNoBucket, err)
	}
	return err
}
