BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'study');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'dropscout:study','{"format": 1, "identity": {"model.name": null, "model.objective": "fcbc93d118dbd373", "training.epochs": null, "training.patience": 0, "search.direction": "maximize", "search.seed": 0, "the keys of [space]": []}, "study": {"model": {"objective": "/home/someone/project/train.py:train", "metric": "val_loss"}, "dropout": {"sites": ["0"], "rates": [0.2, 0.4]}, "search": {"sampler": "grid", "confirm_seeds": 2}, "resources": {"cpus": 1}}, "effective": {"model": {"objective": "/home/someone/project/train.py:train", "metric": "val_loss"}, "training": {"patience": 0}, "dropout": {"sites": ["0"], "design": [], "rates": [0.2, 0.4], "per_site": false}, "search": {"sampler": "grid", "seeds": 1, "confirm_seeds": 2, "seed": 0, "baseline": true, "baseline_first": false, "pruner": "safe"}, "resources": {"cpus": 1, "checkpoint_seconds": 30.0}}, "command": "dropscout run study.toml --set ''dropout.rates=[0.2, 0.4]'' --set resources.cpus=1", "metric": {"name": "val_loss", "maximize": true}, "sites": ["0"], "keys": [], "varied": [], "defaults": {}, "original": null, "adaptive": false, "data": null, "model": {"parameters": {}, "initializers": {}, "selection": "the value that the objective returns", "notices": []}, "git_commit": null, "look": 1, "finished": true, "scales": {"dropout.0": [{"type": "FloatDistribution", "log": false, "choices": []}]}, "finalists": [{"dropout": {}, "params": {}, "kinds": {}}, {"dropout": {"0": 0.4}, "params": {}, "kinds": {}}, {"dropout": {"0": 0.2}, "params": {}, "kinds": {}}], "ending": "The space is exhausted: 3 configurations explored."}');
INSERT INTO "study_system_attributes" VALUES(2,1,'dropscout:heartbeat','{"seconds": 6.141898410000067, "total": 9}');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'dropout.0',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(2,2,'dropout.0',0.2,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(3,3,'dropout.0',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(4,4,'dropout.0',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(5,5,'dropout.0',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(6,6,'dropout.0',0.2,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(7,7,'dropout.0',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(8,8,'dropout.0',0.4,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(9,9,'dropout.0',0.2,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 1.0, "log": false}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'dropscout:start','{"configuration": {"dropout": {}, "params": {}, "kinds": {}}, "position": 0, "seed": 0, "stage": "explore", "look": 1, "pack": [{"dropout": {}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(2,1,'dropscout:outcome','{"seconds": 3.504459838999992, "best_step": null, "scores": {"validation": 0.42281898856163025}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {}}, "shared_with": [0], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(3,2,'dropscout:start','{"configuration": {"dropout": {"0": 0.2}, "params": {}, "kinds": {}}, "position": 0, "seed": 0, "stage": "explore", "look": 1, "pack": [{"dropout": {"0": 0.2}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(4,2,'dropscout:outcome','{"seconds": 0.02243807900003958, "best_step": null, "scores": {"validation": 0.4541068971157074}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {"0": {"rate": 0.2, "kind": "standard"}}}, "shared_with": [1], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(5,3,'dropscout:start','{"configuration": {"dropout": {"0": 0.4}, "params": {}, "kinds": {}}, "position": 0, "seed": 0, "stage": "explore", "look": 1, "pack": [{"dropout": {"0": 0.4}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(6,3,'dropscout:outcome','{"seconds": 0.015915740999844274, "best_step": null, "scores": {"validation": 0.48682236671447754}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {"0": {"rate": 0.4, "kind": "standard"}}}, "shared_with": [2], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(7,4,'dropscout:start','{"configuration": {"dropout": {}, "params": {}, "kinds": {}}, "position": 0, "seed": 1000000, "stage": "confirm", "look": 1, "pack": [{"dropout": {}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(8,4,'dropscout:outcome','{"seconds": 0.014495182999780809, "best_step": null, "scores": {"validation": 0.27683743834495544}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {}}, "shared_with": [3], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(9,5,'dropscout:start','{"configuration": {"dropout": {"0": 0.4}, "params": {}, "kinds": {}}, "position": 0, "seed": 1000000, "stage": "confirm", "look": 1, "pack": [{"dropout": {"0": 0.4}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(10,5,'dropscout:outcome','{"seconds": 0.021321960000022955, "best_step": null, "scores": {"validation": 0.33725371956825256}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {"0": {"rate": 0.4, "kind": "standard"}}}, "shared_with": [4], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(11,6,'dropscout:start','{"configuration": {"dropout": {"0": 0.2}, "params": {}, "kinds": {}}, "position": 0, "seed": 1000000, "stage": "confirm", "look": 1, "pack": [{"dropout": {"0": 0.2}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(12,6,'dropscout:outcome','{"seconds": 0.029008107000208838, "best_step": null, "scores": {"validation": 0.29437580704689026}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {"0": {"rate": 0.2, "kind": "standard"}}}, "shared_with": [5], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(13,7,'dropscout:start','{"configuration": {"dropout": {}, "params": {}, "kinds": {}}, "position": 0, "seed": 1000001, "stage": "confirm", "look": 1, "pack": [{"dropout": {}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(14,7,'dropscout:outcome','{"seconds": 0.012545983000109118, "best_step": null, "scores": {"validation": 0.5949130058288574}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {}}, "shared_with": [6], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(15,8,'dropscout:start','{"configuration": {"dropout": {"0": 0.4}, "params": {}, "kinds": {}}, "position": 0, "seed": 1000001, "stage": "confirm", "look": 1, "pack": [{"dropout": {"0": 0.4}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(16,8,'dropscout:outcome','{"seconds": 0.025406515000213403, "best_step": null, "scores": {"validation": 0.6074041128158569}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {"0": {"rate": 0.4, "kind": "standard"}}}, "shared_with": [7], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
INSERT INTO "trial_system_attributes" VALUES(17,9,'dropscout:start','{"configuration": {"dropout": {"0": 0.2}, "params": {}, "kinds": {}}, "position": 0, "seed": 1000001, "stage": "confirm", "look": 1, "pack": [{"dropout": {"0": 0.2}, "params": {}, "kinds": {}}]}');
INSERT INTO "trial_system_attributes" VALUES(18,9,'dropscout:outcome','{"seconds": 0.025189439999849128, "best_step": null, "scores": {"validation": 0.5948899984359741}, "curve": [], "examples": {}, "error": null, "as_run": {"sites": {"0": {"rate": 0.2, "kind": "standard"}}}, "shared_with": [8], "environment": {"python": "3.11.7", "dropscout": "0.1.0", "torch": "2.13.0+cpu", "numpy": "2.4.6", "optuna": "5.1.0", "ray": "2.61.0", "datasets": "5.2.0", "transformers": "5.27.1", "system": "Linux x86_64", "processor": "AMD EPYC", "device": "cpu", "threads": 1, "place": "c8f1c235/cpu", "git_commit": null}, "resumed": false}');
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'stage','"explore"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'seed','0');
INSERT INTO "trial_user_attributes" VALUES(3,2,'stage','"explore"');
INSERT INTO "trial_user_attributes" VALUES(4,2,'seed','0');
INSERT INTO "trial_user_attributes" VALUES(5,3,'stage','"explore"');
INSERT INTO "trial_user_attributes" VALUES(6,3,'seed','0');
INSERT INTO "trial_user_attributes" VALUES(7,4,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(8,4,'seed','1000000');
INSERT INTO "trial_user_attributes" VALUES(9,5,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(10,5,'seed','1000000');
INSERT INTO "trial_user_attributes" VALUES(11,6,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(12,6,'seed','1000000');
INSERT INTO "trial_user_attributes" VALUES(13,7,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(14,7,'seed','1000001');
INSERT INTO "trial_user_attributes" VALUES(15,8,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(16,8,'seed','1000001');
INSERT INTO "trial_user_attributes" VALUES(17,9,'stage','"confirm"');
INSERT INTO "trial_user_attributes" VALUES(18,9,'seed','1000001');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,4.22818988561630249023e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,4.5410689711570739746e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,4.86822366714477539062e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,2.76837438344955444335e-01,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,3.37253719568252563476e-01,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,2.94375807046890258789e-01,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,5.94913005828857421875e-01,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,6.07404112815856933593e-01,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,5.94889998435974121093e-01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-04 19:00:32.302866','2027-01-04 19:00:35.937981');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-04 19:00:36.013787','2027-01-04 19:00:36.144845');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2027-01-04 19:00:36.221713','2027-01-04 19:00:36.339775');
INSERT INTO "trials" VALUES(4,3,1,'COMPLETE','2027-01-04 19:00:36.438861','2027-01-04 19:00:36.541054');
INSERT INTO "trials" VALUES(5,4,1,'COMPLETE','2027-01-04 19:00:36.615535','2027-01-04 19:00:36.737849');
INSERT INTO "trials" VALUES(6,5,1,'COMPLETE','2027-01-04 19:00:36.807153','2027-01-04 19:00:36.928211');
INSERT INTO "trials" VALUES(7,6,1,'COMPLETE','2027-01-04 19:00:37.006708','2027-01-04 19:00:37.121269');
INSERT INTO "trials" VALUES(8,7,1,'COMPLETE','2027-01-04 19:00:37.194831','2027-01-04 19:00:37.298360');
INSERT INTO "trials" VALUES(9,8,1,'COMPLETE','2027-01-04 19:00:37.374759','2027-01-04 19:00:37.503425');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
