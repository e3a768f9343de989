package icebergcatalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/table"

	"nexus/sdk"
)

func TestRESTCatalogSendsItsTokenAndUsesVendedKeys(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	signatures := make(chan string, 100)
	bucket := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { signatures <- r.Header.Get("Authorization") }))
	defer bucket.Close()
	metadata := must(json.Marshal(must(table.NewMetadata(schemaOf(0, idField), nil, table.UnsortedSortOrder, "s3://lake/t", nil))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer right":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v1/config":
			fmt.Fprint(w, `{"defaults":{},"overrides":{}}`)
		default:
			fmt.Fprintf(w, `{"metadata-location":"s3://lake/t/metadata/1.metadata.json","metadata":%s,
				"storage-credentials":[{"prefix":"s3://lake/t","config":{"s3.access-key-id":"vended","s3.secret-access-key":"x"}}]}`, metadata)
		}
	}))
	defer server.Close()
	o := Options{Config: properties{"type": "rest", "uri": server.URL, "token": "right", "s3.endpoint": bucket.URL, "s3.access-key-id": "own", "s3.secret-access-key": "y"}}
	c := open(t, o)
	if err := c.CheckWritable(t.Context(), must(c.LoadTable(t.Context(), table.Identifier{"shop", "t"}))); err != nil {
		t.Fatal(err)
	}
	if signature := <-signatures; !strings.Contains(signature, "Credential=vended/") {
		t.Errorf("the bucket got %s", signature)
	}

	o.Config["token"] = "wrong"
	_, err := o.Open(t.Context())
	if _, permanent := errors.AsType[sdk.PermanentError](err); !permanent || !strings.Contains(err.Error(), "check its token") {
		t.Errorf("a wrong token gives %v", err)
	}
}
