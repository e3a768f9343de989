package fake

import (
	"time"

	"nexus/sdk"
)

// Options are the options of FakeSource.
type Options struct {
	TableOptions
	Seed   *int64         `option:"seed" doc:"The same seed gives the same rows, at any parallelism. By default each run has its own."`
	Tables []TableOptions `option:"tables_configs" summary:"true" doc:"Several tables, each a block of the options above, apart from seed. What a block leaves out comes from around it."`
}

// TableOptions say what one table's rows are like.
type TableOptions struct {
	sdk.Written
	Schema     *sdk.Schema   `option:"schema" summary:"true" doc:"The table."`
	TableNames []string      `option:"table-names" doc:"Make one such table under each of these names."`
	RowCount   int64         `option:"row.num" default:"5" min:"0" max:"1e15" doc:"The number of rows, times the parallelism if the job writes one."`
	Splits     int64         `option:"split.num" default:"1" min:"1" doc:"The number of bursts in which each reader emits its rows."`
	Pause      time.Duration `option:"split.read-interval" tuning:"true" doc:"The pause between two bursts."`
	Rows       []Row         `option:"rows" doc:"Given rows in place of random ones, repeated for each degree of a written parallelism."`

	AutoIncrement bool              `option:"auto.increment.enabled" doc:"Count the integer columns of the primary key upwards."`
	FirstID       int64             `option:"auto.increment.start" default:"1" doc:"Where that count starts."`
	Realistic     bool              `option:"realistic" doc:"Fill string columns named like name, email, phone, city or url with values that look real."`
	Generators    map[string]string `option:"generators" doc:"A block of column = generator: a gofakeit function such as email, or a template such as \"{firstname}-###\"."`

	MapSize        int      `option:"map.size" default:"5" min:"0" max:"1000000" doc:"Entries in a map, or fewer where keys repeat."`
	ArraySize      int      `option:"array.size" default:"5" min:"0" max:"1000000" doc:"Elements in an array."`
	BytesLength    int      `option:"bytes.length" default:"5" min:"0" max:"67108864" doc:"The length of bytes."`
	StringLength   int      `option:"string.length" default:"5" min:"0" max:"67108864" doc:"The length of a string."`
	StringMode     string   `option:"string.fake.mode" enum:"range,template" doc:"Whether strings come from string.template. By default they do if there is one; so for each type below."`
	StringTemplate []string `option:"string.template" doc:"The strings to choose from."`

	TinyIntMode      string    `option:"tinyint.fake.mode" enum:"range,template" doc:"As string.fake.mode."`
	TinyIntMin       int8      `option:"tinyint.min" doc:"The least tinyint; by default 0."`
	TinyIntMax       int8      `option:"tinyint.max" default:"127" doc:"The greatest."`
	TinyIntTemplate  []int8    `option:"tinyint.template" doc:"The values to choose from."`
	SmallIntMode     string    `option:"smallint.fake.mode" enum:"range,template" doc:"As string.fake.mode."`
	SmallIntMin      int16     `option:"smallint.min" doc:"The least smallint; by default 0."`
	SmallIntMax      int16     `option:"smallint.max" default:"32767" doc:"The greatest."`
	SmallIntTemplate []int16   `option:"smallint.template" doc:"The values to choose from."`
	IntMode          string    `option:"int.fake.mode" enum:"range,template" doc:"As string.fake.mode."`
	IntMin           int32     `option:"int.min" doc:"The least int; by default 0."`
	IntMax           int32     `option:"int.max" default:"2147483647" doc:"The greatest."`
	IntTemplate      []int32   `option:"int.template" doc:"The values to choose from."`
	BigIntMode       string    `option:"bigint.fake.mode" enum:"range,template" doc:"As string.fake.mode."`
	BigIntMin        int64     `option:"bigint.min" doc:"The least bigint; by default 0."`
	BigIntMax        int64     `option:"bigint.max" default:"9223372036854775807" doc:"The greatest."`
	BigIntTemplate   []int64   `option:"bigint.template" doc:"The values to choose from."`
	FloatMode        string    `option:"float.fake.mode" enum:"range,template" doc:"As string.fake.mode."`
	FloatMin         float32   `option:"float.min" doc:"The least float; by default 0."`
	FloatMax         float32   `option:"float.max" default:"3.4028234e38" doc:"The greatest."`
	FloatTemplate    []float32 `option:"float.template" doc:"The values to choose from."`
	DoubleMode       string    `option:"double.fake.mode" enum:"range,template" doc:"As string.fake.mode."`
	DoubleMin        float64   `option:"double.min" doc:"The least double; by default 0."`
	DoubleMax        float64   `option:"double.max" default:"1.7976931348623157e308" doc:"The greatest."`
	DoubleTemplate   []float64 `option:"double.template" doc:"The values to choose from."`

	Years   []int `option:"date.year.template" min:"1" max:"9999" doc:"The years to choose from; by default 2020 to 2025."`
	Months  []int `option:"date.month.template" min:"1" max:"12" doc:"The months to choose from."`
	Days    []int `option:"date.day.template" min:"1" max:"31" doc:"The days to choose from. A short month gives its last."`
	Hours   []int `option:"time.hour.template" min:"0" max:"23" doc:"The hours to choose from."`
	Minutes []int `option:"time.minute.template" min:"0" max:"59" doc:"The minutes to choose from."`
	Seconds []int `option:"time.second.template" min:"0" max:"59" doc:"The seconds to choose from."`

	_ struct{} `inert:"vector.*,binary.vector.*" doc:"Nexus has no vector types"`
}

// Row is one of the given rows.
type Row struct {
	Kind   string     `option:"kind" default:"INSERT" enum:"INSERT,UPDATE_BEFORE,UPDATE_AFTER,DELETE" doc:"What the row does."`
	Fields *sdk.Value `option:"fields" required:"true" doc:"Its values, in column order. Bytes are base64, and a nested row is a list."`
}
