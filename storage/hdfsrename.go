package storage

import (
	"errors"
	"io/fs"
	"reflect"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// renameNoReplace is the rename on which Iceberg's Hadoop catalog rests. The library's own always
// overwrites, and it keeps its connection private, so this reaches in for it.
func renameNoReplace(client *hdfs.Client, from, to string) error {
	field := reflect.ValueOf(client).Elem().FieldByName("namenode")
	nameNode := reflect.NewAt(field.Type().Elem(), field.UnsafePointer()).Interface().(interface {
		Execute(method string, request, response proto.Message) error
	})
	requestType, err := protoregistry.GlobalTypes.FindMessageByName("hadoop.hdfs.Rename2RequestProto")
	responseType, responseErr := protoregistry.GlobalTypes.FindMessageByName("hadoop.hdfs.Rename2ResponseProto")
	if err := errors.Join(err, responseErr); err != nil {
		return err
	}
	request, fields := requestType.New(), requestType.Descriptor().Fields()
	request.Set(fields.ByName("src"), protoreflect.ValueOfString(from))
	request.Set(fields.ByName("dst"), protoreflect.ValueOfString(to))
	request.Set(fields.ByName("overwriteDest"), protoreflect.ValueOfBool(false))
	err = nameNode.Execute("rename2", request.Interface(), responseType.New().Interface())
	if remote, ok := errors.AsType[remoteError](err); ok && strings.HasSuffix(remote.Exception(), ".FileAlreadyExistsException") {
		return fs.ErrExist
	}
	return denied(err)
}
