module plugin.local

go 1.24
