unit_tests:
  - name: duplicate_images_never_span_splits
    description: With the default seed, patient P13 is in the test split and P1 in the train split.
    model: int_listed_images
    given:
      - input: ref('stg_images')
        format: csv
        rows: |
          file_id,row_number,dataset,path,patient_id,label,digest
          1,1,a,first.png,P13,benign,d1
          1,2,a,again.png,P1,Benign,d1
          1,3,a,yes.png,P1,benign,d2
          1,4,a,no.png,P1,malignant,d2
          2,1,b,nameless.png,,,d1
          3,1,c,renamed.png,P1,benign,d1
          3,2,c,same_patient.png,P13,BENIGN,d3
    expect:
      format: csv
      rows: |
        path,label,split,reason
        first.png,benign,test,
        again.png,benign,train,duplicate of an earlier image
        yes.png,benign,train,copies of the image have different labels
        no.png,malignant,train,copies of the image have different labels
        nameless.png,,test,
        renamed.png,benign,train,duplicate of an image whose patient is in another split
        same_patient.png,benign,test,

  - name: copies_share_a_group_and_given_splits_are_kept
    description: With the default seed, P13 hashes to the test split and P1 to the train split.
    model: int_listed_images
    given:
      - input: ref('stg_images')
        format: csv
        rows: |
          file_id,row_number,dataset,path,patient_id,lesion_id,digest,copy_group,given_split
          1,1,a,first.png,P13,,d1,d1,
          1,2,a,second.png,P1,,d2,d2,
          1,3,a,first_flipped.png,P1,,d3,d1,
          1,4,a,second_flipped.png,P13,,d4,d2,
          1,5,a,uncopied.png,P1,,d5,d5,
          1,6,a,nameless_rotated.png,,,d6,d1,
          2,1,b,given_train.png,P13,,e1,e1,train
          2,2,b,given_validation.png,P1,,e2,e2,validation
          2,3,b,given_test.png,,L1,e3,e3,test
          2,4,b,unassigned.png,,L1,e4,e4,
          3,1,c,drawn_for_test.png,P13,,f1,f1,train
          3,2,c,only_validation.png,,L2,f2,f2,validation
    expect:
      format: csv
      rows: |
        path,group_id,split,reason
        first.png,P13,test,
        second.png,P13,test,
        first_flipped.png,P13,test,
        second_flipped.png,P13,test,
        uncopied.png,P13,test,
        nameless_rotated.png,P13,test,
        given_train.png,P13,train,
        given_validation.png,P13,validation,
        given_test.png,L1,test,
        unassigned.png,L1,test,
        drawn_for_test.png,P13,test,
        only_validation.png,L2,validation,
