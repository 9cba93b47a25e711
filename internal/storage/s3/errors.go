package s3

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/aws/smithy-go"
	transport "github.com/aws/smithy-go/transport/http"

	"tarn/internal/storage"
)

// causes holds the codes of S3, and of STS for a role, that are no passing fault.
var causes = map[string]error{
	"NoSuchKey":          storage.ErrNotFound,
	"NoSuchBucket":       storage.ErrNoBucket,
	"PreconditionFailed": storage.ErrExists,

	"InvalidToken":              storage.ErrDenied,
	"ExpiredToken":              storage.ErrDenied,
	"KMS.AccessDeniedException": storage.ErrDenied,

	"PermanentRedirect":                  storage.ErrMisconfigured,
	"AuthorizationHeaderMalformed":       storage.ErrMisconfigured,
	"IllegalLocationConstraintException": storage.ErrMisconfigured,
	"InvalidBucketName":                  storage.ErrMisconfigured,
	"NotImplemented":                     storage.ErrMisconfigured,
	"ValidationError":                    storage.ErrMisconfigured,
	"KMS.DisabledException":              storage.ErrMisconfigured,
	"KMS.NotFoundException":              storage.ErrMisconfigured,
}

func classify(err error) error {
	cause := causes[errorCode(err)]
	if status := response(err).StatusCode; cause == nil && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		cause = storage.ErrDenied
	}
	if cause == nil {
		return err
	}
	return fmt.Errorf("%w: %w", cause, err)
}

func errorCode(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// response gives the answer that an error came from, or an empty one.
func response(err error) *http.Response {
	if failed, ok := errors.AsType[*transport.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil {
		return failed.Response.Response
	}
	return &http.Response{}
}

func isRefusal(err error) bool {
	status := response(err).StatusCode
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError
}

var regionName = regexp.MustCompile(`^[a-z0-9-]+$`)

// regionNamedBy gives the bucket's region, if the error is S3's answer to a request sent to another.
func regionNamedBy(err error) string {
	answer := response(err)
	region := answer.Header.Get("X-Amz-Bucket-Region")
	if (answer.StatusCode == http.StatusMovedPermanently || answer.StatusCode == http.StatusBadRequest) && regionName.MatchString(region) {
		return region
	}
	return ""
}
