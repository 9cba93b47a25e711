package rest

import "testing"

func TestEndpointAsPeopleWriteIt(t *testing.T) {
	for endpoint, want := range map[string]string{
		"http://lakekeeper:8181/catalog":                          "http://lakekeeper:8181/catalog/v1",
		"http://lakekeeper:8181/catalog/v1/":                      "http://lakekeeper:8181/catalog/v1",
		"https://acme.snowflakecomputing.com/":                    "https://acme.snowflakecomputing.com/polaris/api/catalog/v1",
		"https://acme.snowflakecomputing.com/polaris/api/catalog": "https://acme.snowflakecomputing.com/polaris/api/catalog/v1",
	} {
		if got := baseURL(endpoint); got != want {
			t.Errorf("%s gives %s, want %s", endpoint, got, want)
		}
	}
}
