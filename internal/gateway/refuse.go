package gateway

import (
	"context"
	"errors"
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const refusalMessage = "This is a Tarn gateway, which serves consumers only."

// refuse answers a request with one error for each thing that it names. The
// answer depends on the request alone, so it tells nothing about the cluster.
func refuse(maxVersion int16, cause *kerr.Error) api {
	return api{maxVersion: maxVersion, handle: func(_ *session, _ context.Context, request kmsg.Request) (kmsg.Response, error) {
		if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
			return nil, errors.New(refusalMessage) // such a producer reads no response, so brokers hang up too
		}
		response := request.ResponseKind()
		mirror(reflect.ValueOf(request).Elem(), reflect.ValueOf(response).Elem(), cause.Code)
		return response, nil
	}}
}

// mirror fills a response struct from the request struct, or list item, that it answers.
func mirror(request, response reflect.Value, code int16) {
	response.Addr().Interface().(interface{ Default() }).Default()
	if request.Kind() != reflect.Struct {
		identify(request, response)
		request = reflect.ValueOf(struct{}{})
	}
	for field, value := range response.Fields() {
		switch asked := request.FieldByName(field.Name); field.Name {
		case "ErrorCode":
			value.SetInt(int64(code))
		case "ErrorMessage":
			value.Set(reflect.ValueOf(new(refusalMessage)))
		case "Topic", "Partition", "ResourceType", "ResourceName":
			if asked.IsValid() && asked.Type() == value.Type() {
				value.Set(asked)
			}
		case "Topics", "Partitions", "Groups", "Resources", "Results":
			if items := firstList(request); items.IsValid() {
				value.Set(reflect.MakeSlice(value.Type(), items.Len(), items.Len()))
				for i := range items.Len() {
					mirror(items.Index(i), value.Index(i), code)
				}
			}
		}
	}
}

// identify puts a bare name or number into the field that a response item starts with.
func identify(item, response reflect.Value) {
	switch first := response.Field(0); first.Type() {
	case item.Type():
		first.Set(item)
	case reflect.PointerTo(item.Type()):
		first.Set(item.Addr())
	}
}

func firstList(request reflect.Value) reflect.Value {
	for _, value := range request.Fields() {
		if value.Kind() == reflect.Slice && value.Len() > 0 && value.Type().Elem().Kind() != reflect.Uint8 {
			return value
		}
	}
	return reflect.Value{}
}
