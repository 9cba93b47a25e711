// Package glue registers Iceberg tables in the AWS Glue Data Catalog.
package glue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"tarn/domain"
	"tarn/internal/catalogs"
	"tarn/internal/column"
	"tarn/internal/lake/head"
)

// Glue's limits on a column, in characters.
const (
	maxNameLength    = 255
	maxCommentLength = 255
	maxTypeLength    = 131072
)

const metadataParameter = "metadata_location"

// Catalog is the Glue catalog of one account and region.
type Catalog struct {
	client *glue.Client
	// database is where tables go by default, and so one that Tarn must be allowed to look up.
	database string
}

// New makes no request. The client never retries: a write may be repeated only after the table has been read again.
func New(settings aws.Config, database string) *Catalog {
	return &Catalog{client: glue.NewFromConfig(settings, func(o *glue.Options) { o.Retryer = aws.NopRetryer{} }), database: database}
}

func is[T error](err error) bool {
	_, matches := errors.AsType[T](err)
	return matches
}

func missing(err error) bool { return is[*types.EntityNotFoundException](err) }

// explain marks the errors that another try will not mend.
func explain(err error) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return err
	}
	_, throttled := retry.DefaultThrottleErrorCodes[answer.ErrorCode()]
	lostRace := is[*types.ConcurrentModificationException](err) || is[*types.AlreadyExistsException](err)
	if throttled || lostRace || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() {
		return err
	}
	return catalogs.Refused(err)
}

// Check implements catalogs.Catalog.
func (c *Catalog) Check(ctx context.Context) error {
	if _, err := c.client.GetDatabase(ctx, &glue.GetDatabaseInput{Name: &c.database}); !missing(err) {
		return explain(err)
	}
	return nil
}

// Find implements catalogs.Catalog.
func (c *Catalog) Find(ctx context.Context, name domain.CatalogName) (*catalogs.Listing, error) {
	reply, err := c.client.GetTable(ctx, &glue.GetTableInput{DatabaseName: &name.Namespace, Name: &name.Table})
	switch {
	case missing(err):
		return nil, nil
	case err != nil:
		return nil, explain(err)
	case reply.Table == nil:
		return nil, errors.New("the answer to GetTable holds no table")
	}
	found := &catalogs.Listing{Metadata: reply.Table.Parameters[metadataParameter], Native: reply.Table}
	if reply.Table.StorageDescriptor != nil {
		found.Location = aws.ToString(reply.Table.StorageDescriptor.Location)
	}
	return found, nil
}

// Put implements catalogs.Catalog.
func (c *Catalog) Put(ctx context.Context, name domain.CatalogName, found *catalogs.Listing, h head.Head) error {
	if found == nil {
		return explain(c.create(ctx, name.Namespace, tableInput(name, &types.Table{}, h)))
	}
	before, _ := found.Native.(*types.Table)
	_, err := c.client.UpdateTable(ctx, &glue.UpdateTableInput{
		DatabaseName: &name.Namespace, TableInput: tableInput(name, before, h),
		// VersionId makes this a compare-and-swap. Archived versions count against a quota, which commits would soon use up.
		VersionId: before.VersionId, SkipArchive: aws.Bool(true),
	})
	return explain(err)
}

func (c *Catalog) create(ctx context.Context, database string, table *types.TableInput) error {
	request := &glue.CreateTableInput{DatabaseName: &database, TableInput: table}
	if _, err := c.client.CreateTable(ctx, request); !missing(err) {
		return err
	}
	_, err := c.client.CreateDatabase(ctx, &glue.CreateDatabaseInput{DatabaseInput: &types.DatabaseInput{Name: &database}})
	if err == nil || is[*types.AlreadyExistsException](err) {
		_, err = c.client.CreateTable(ctx, request)
	}
	return err
}

// Drop implements catalogs.Catalog.
func (c *Catalog) Drop(ctx context.Context, name domain.CatalogName, _ *catalogs.Listing) error {
	if _, err := c.client.DeleteTable(ctx, &glue.DeleteTableInput{DatabaseName: &name.Namespace, Name: &name.Table}); !missing(err) {
		return explain(err)
	}
	return nil
}

// tableInput keeps what people have added in Glue, because an update replaces the whole table.
func tableInput(name domain.CatalogName, before *types.Table, h head.Head) *types.TableInput {
	parameters := map[string]string{}
	maps.Copy(parameters, before.Parameters)
	if previous := parameters[metadataParameter]; previous != "" {
		parameters["previous_metadata_location"] = previous
	}
	parameters["table_type"], parameters[metadataParameter] = "ICEBERG", h.Metadata
	if delete(parameters, "current_snapshot_id"); h.SnapshotID != 0 {
		parameters["current_snapshot_id"] = strconv.FormatInt(h.SnapshotID, 10)
	}
	comments := map[string]string{}
	if before.StorageDescriptor != nil {
		for _, old := range before.StorageDescriptor.Columns {
			comments[strings.ToLower(aws.ToString(old.Name))] = aws.ToString(old.Comment)
		}
	}
	return &types.TableInput{
		Name: &name.Table, TableType: aws.String("EXTERNAL_TABLE"), Parameters: parameters, Description: before.Description, Owner: before.Owner,
		StorageDescriptor: &types.StorageDescriptor{Location: &h.Location, Columns: columns(h.Schema, comments)},
	}
}

// columns are for display, since engines read the schema from the metadata file. So what Glue would refuse is cut to fit.
func columns(schema column.Schema, comments map[string]string) []types.Column {
	listed := make([]types.Column, len(schema.Fields))
	for i := range schema.Fields {
		field := &schema.Fields[i]
		listed[i] = types.Column{
			Name: oneLine(field.Name, maxNameLength), Type: oneLine(catalogs.SQLType(field, "timestamp"), maxTypeLength),
			Comment: oneLine(cmp.Or(field.Doc, comments[strings.ToLower(field.Name)]), maxCommentLength),
			Parameters: map[string]string{
				"iceberg.field.id": strconv.Itoa(field.ID), "iceberg.field.optional": fmt.Sprint(!field.Required), "iceberg.field.current": "true",
			},
		}
	}
	return listed
}

// oneLine counts bytes, which is within the limit however Glue counts characters.
func oneLine(text string, limit int) *string {
	if text == "" {
		return nil
	}
	text = strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text)
	return aws.String(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}
