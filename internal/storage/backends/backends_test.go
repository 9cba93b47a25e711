package backends_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tarn/internal/storage"
	"tarn/internal/storage/backends"
)

const (
	s3URL    = "s3://lake/orders"
	azureURL = "abfss://lake@account.dfs.core.windows.net/orders"
)

// open gives a store whose every request, that for a role included, goes to handler.
func open(t *testing.T, url, role string, handler http.HandlerFunc) storage.Store {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1", "AWS_PROFILE": "", "AWS_ENDPOINT_URL": server.URL,
		"AWS_CONFIG_FILE": filepath.Join(t.TempDir(), "none"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(t.TempDir(), "none"),
	} {
		t.Setenv(name, value)
	}
	store, err := backends.Open(t.Context(), url, storage.Access{
		Endpoint: server.URL, Region: "us-east-1", AccessKeyID: "id", SecretAccessKey: "secret", RoleARN: role, ExternalID: "tenant-1", AccountKey: "a2V5",
	})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("x-ms-error-code", code)
	w.Header().Set("retry-after-ms", "1")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestOutagesAreToldFromWhatNeedsAnOperator(t *testing.T) {
	causes := []error{storage.ErrNotFound, storage.ErrExists, storage.ErrNoBucket, storage.ErrDenied, storage.ErrMisconfigured}
	cases := []struct {
		url, code string
		status    int
		want      error
	}{
		{s3URL, "NoSuchKey", 404, storage.ErrNotFound},
		{s3URL, "NoSuchBucket", 404, storage.ErrNoBucket},
		{s3URL, "PreconditionFailed", 412, storage.ErrExists},
		{s3URL, "SignatureDoesNotMatch", 403, storage.ErrDenied},
		{s3URL, "ExpiredToken", 400, storage.ErrDenied},
		{s3URL, "PermanentRedirect", 301, storage.ErrMisconfigured},
		{s3URL, "SlowDown", 503, nil},
		{s3URL, "RequestTimeout", 400, nil},
		{s3URL, "AProxysPage", 404, nil},
		{azureURL, "BlobNotFound", 404, storage.ErrNotFound},
		{azureURL, "ContainerNotFound", 404, storage.ErrNoBucket},
		{azureURL, "BlobAlreadyExists", 409, storage.ErrExists},
		{azureURL, "AuthorizationPermissionMismatch", 403, storage.ErrDenied},
		{azureURL, "ServerBusy", 503, nil},
	}
	for _, c := range cases {
		store := open(t, c.url, "", func(w http.ResponseWriter, _ *http.Request) { refuse(w, c.status, c.code) })
		_, openErr := store.Open(t.Context(), "a")
		for _, err := range []error{store.PutIfAbsent(t.Context(), "a", nil), openErr} {
			wrong := func(cause error) bool { return errors.Is(err, cause) != errors.Is(c.want, cause) }
			if err == nil || slices.ContainsFunc(causes, wrong) || !strings.Contains(err.Error(), c.url+"/a") {
				t.Errorf("%s gave %v, want %v", c.code, err, c.want)
			}
		}
	}
}

func TestS3FollowsTheBucketToItsRegion(t *testing.T) {
	var misdirected int
	store := open(t, s3URL, "", func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/") {
			misdirected++
			w.Header().Set("x-amz-bucket-region", "eu-west-3")
			refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
		} else if r.ContentLength != 4 || r.URL.Path != "/lake/orders/a" {
			t.Errorf("got %d bytes for %s", r.ContentLength, r.URL)
		}
	})
	for range 2 {
		if err := store.Put(t.Context(), "a", []byte("data")); err != nil || misdirected != 1 {
			t.Fatalf("got %v after %d requests to the wrong region", err, misdirected)
		}
	}
}

func TestS3AssumesTheRoleWithItsExternalID(t *testing.T) {
	const trusted = "arn:aws:iam::123456789012:role/trusted"
	handler := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut && r.Header.Get("X-Amz-Security-Token") == "session":
		case r.FormValue("RoleArn") == trusted && r.FormValue("ExternalId") == "tenant-1":
			fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey>`+
				`<SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
		default:
			refuse(w, http.StatusForbidden, "AccessDenied")
		}
	}
	if err := open(t, s3URL, trusted, handler).Put(t.Context(), "a", nil); err != nil {
		t.Error(err)
	}
	if err := open(t, s3URL, trusted+"-not", handler).Put(t.Context(), "a", nil); !errors.Is(err, storage.ErrDenied) {
		t.Errorf("a refused role gave %v", err)
	}
}

func TestS3SweepsACrashedWritersParts(t *testing.T) {
	var aborted string
	store := open(t, s3URL, "", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodDelete:
			aborted = r.URL.Path + " " + r.URL.Query().Get("uploadId")
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, `<ListMultipartUploadsResult><Upload><Key>orders/data/a.parquet</Key><UploadId>x/y.z</UploadId>`+
				`<Initiated>2026-01-01T00:00:00Z</Initiated></Upload></ListMultipartUploadsResult>`)
		default:
			fmt.Fprint(w, `<ListBucketResult></ListBucketResult>`)
		}
	})
	for object, err := range store.List(t.Context(), "data/") {
		if err != nil || !strings.HasSuffix(object.Name, ".tmp") || store.Delete(t.Context(), object.Name) != nil {
			t.Fatalf("got %+v and %v", object, err)
		}
	}
	if aborted != "/lake/orders/data/a.parquet x/y.z" {
		t.Errorf("aborted %q", aborted)
	}
}

func TestAzureListsNoFolders(t *testing.T) {
	store := open(t, azureURL, "", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/xml")
		fmt.Fprint(w, `<EnumerationResults><Blobs><Blob><Name>orders/data</Name><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob>`+
			`<Blob><Name>orders/data/a</Name></Blob></Blobs></EnumerationResults>`)
	})
	var names []string
	for object, err := range store.List(t.Context(), "") {
		names = append(names, fmt.Sprint(object.Name, err))
	}
	if !slices.Equal(names, []string{"data/a<nil>"}) {
		t.Errorf("got %v", names)
	}
}

func TestURLsThatNoReaderCouldOpenAreRefused(t *testing.T) {
	access := storage.Access{Endpoint: "http://127.0.0.1:1", AccessKeyID: "id", SecretAccessKey: "secret", AccountKey: "a2V5"}
	for _, url := range []string{"gs://lake", "s3://", "s3:///a", "s3://lake/a//b", "s3://lake/a#b", "abfss://lake/orders", "abfss://lake@example.com/a"} {
		if _, err := backends.Open(t.Context(), url, access); !errors.Is(err, storage.ErrMisconfigured) {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
